#include "analysis/findings/facts/recording_history.hpp"

#include <algorithm>
#include <csignal>
#include <utility>

#include "analysis/findings/facts/chunk_progress.hpp"
#include "analysis/findings/facts/known_errors.hpp"
#include "analysis/findings/thresholds.hpp"
#include "analysis/stacks/library_functions.hpp"

namespace rv::findings {
namespace {

constexpr std::size_t kMostStalls = 8;
constexpr std::uint64_t kChunksReadInFull = 30;
constexpr std::uint64_t kChunksOfAllRecordings = 120;

bool has_root_ended(const Rollup& chunk) {
  return std::ranges::any_of(chunk.subjects, [](const auto& one) {
    const auto* process = one.second.subject.template as<ProcessInfo>();
    return process != nullptr && process->is_root && one.second.subject.ended;
  });
}

double share_of_rounds(const Rollup& chunk, double rounds) {
  return rounds / std::max<double>(chunk.profile.rounds().samples, rounds);
}

// Passes a chunk's first records to the two that need only a sample of the run.
class Excerpt : public RecordSink {
 public:
  Excerpt(MainThreadLog& log, GpuIdleness& idleness, Nanos until)
      : log_(log), idleness_(idleness), until_(until) {}

  void describe(const Subject& subject) override {
    idleness_.describe(subject);
    log_.describe(subject);
  }

  void sample(const Sample& sample) override {
    if (sample.time > until_) return;
    log_.sample(sample);
    idleness_.sample(sample, log_);
  }

  void stacks(const StackRound& round) override {
    if (round.time <= until_) log_.stacks(round);
  }

 private:
  MainThreadLog& log_;
  GpuIdleness& idleness_;
  Nanos until_;
};

}  // namespace

RecordingHistory::RecordingHistory(RunShape shape)
    : shape_(shape),
      chunks_in_full_(std::clamp<std::uint64_t>(kChunksOfAllRecordings / shape.recordings, 1,
                                                kChunksReadInFull)) {}

void RecordingHistory::header(const RunHeader& header) {
  hang_after_ = header.hang_after;
  longest_tick_ = 2 * header.interval + hang_after_ / 2;
}

void RecordingHistory::chunk(const ClockPair& start) {
  chunk_start_ = start.monotonic;
  // The last chunk's events, which say what the ranks wait for, came after its rollup.
  if (std::exchange(has_read_places_, false)) {
    rank_waits_.clear();
    watch_ranks(chunk_start_);
  }
  is_chunk_idle_ = is_chunk_still_ = false;
  idleness_.set_weight(1);
  log_.begin_chunk();
  if (!is_overgrown(progress_.table())) return;
  std::vector<StackId*> stalled;
  for (Stall& stall : stalls_) {
    for (auto& [id, process] : stall.processes) {
      for (ThreadSnapshot& thread : process.threads) stalled.push_back(&thread.state.stack);
    }
  }
  rank_waits_.clear();
  progress_.drop_old_stacks(std::move(stalled));
}

void RecordingHistory::describe(const Subject& subject) {
  timeline_.describe(subject);
  progress_.describe(subject);
  idleness_.describe(subject);
  log_.describe(subject);
  const auto* process = subject.as<ProcessInfo>();
  // NCCL's watchdog aborts a rank that has waited too long.
  if (process != nullptr && subject.ended && process->exit.signal == SIGABRT)
    note_timeout(subject.id, *subject.ended, /*is_certain=*/false);
}

void RecordingHistory::event(const Event& event) {
  observations_.add(event);
  progress_.event(event);
  const auto* error = report_in<ErrorReport>(event);
  if (error != nullptr && error->fate != ErrorReport::Fate::EndedThread &&
      std::ranges::count(error->chain, ErrorKind::CollectiveTimeout, kind_of) != 0)
    note_timeout(event.subject, event.time, /*is_certain=*/true);
}

void RecordingHistory::sample(const Sample& sample) {
  timeline_.sample(sample);
  progress_.sample(sample);
  if (sample.subject == kJobSubject) {
    idleness_.set_awaits_input(idleness_.is_idle() && progress_.awaits_input());
    // When a scheduler suspends a job, it stops the recorder too.
    if (progress_.is_suspended() || sample.span > longest_tick_) excused_until_ = sample.time;
    watch_for_stall(sample.time);
    watch_ranks(sample.time);
  }
  log_.sample(sample);
  idleness_.sample(sample, log_);
}

void RecordingHistory::stacks(const StackRound& round) {
  progress_.stacks(round);
  log_.stacks(round);
}

void RecordingHistory::rollup(const Rollup& chunk) {
  timeline_.add(chunk);
  for (const auto& [id, one] : chunk.subjects) idleness_.describe(one.subject);
  if (is_chunk_still_ || (is_chunk_idle_ && is_stalled())) {
    progress_.skip_idle_chunk(chunk);
    if (is_stalled()) {
      stalls_.back().end = chunk.last_time;
    } else {
      watch_for_stall(chunk.last_time);
    }
    if (is_chunk_still_) watch_ranks(chunk.last_time);
    return;
  }
  progress_.skip_busy_chunk(chunk);
  if (!stalls_.empty()) stalls_.back().is_over = true;
}

bool RecordingHistory::wants_records_of(const Rollup& chunk, ChunkContents& contents) {
  ++chunks_offered_;
  bool has_progress = counters_show_progress(chunk);
  if (!has_progress) {
    const Rollup* whole = contents.whole_rollup();
    if (whole == nullptr) return true;
    has_progress = stacks_show_progress(*whole);
    is_chunk_idle_ = !has_progress && is_idle_as_before(*whole);
    is_chunk_still_ = !has_progress && may_skip_as_still(*whole);
  }
  if (has_progress) fingerprint_.reset();
  if (explains_a_death(chunk) || !(has_progress || is_chunk_idle_ || is_chunk_still_)) return true;
  // Multiples of the golden ratio spread evenly, and never line up with a periodic job.
  const std::uint64_t spread = chunks_offered_ * 0x9e3779b97f4a7c15ULL;
  const bool is_sampled = spread / chunks_in_full_ <= UINT64_MAX / chunks_offered_;
  if (is_chunk_still_ && needs_places(chunk)) {
    is_chunk_still_ = has_read_places_ = !is_sampled && read_places(contents);
    if (!is_chunk_still_ && !is_sampled) return true;
  }
  if (!is_sampled && !has_root_ended(chunk)) return false;
  const double weight =
      is_sampled ? std::max(static_cast<double>(chunks_offered_) / chunks_in_full_, 1.0) : 1;
  idleness_.set_weight(weight);
  if (!has_progress || !shape_.is_wide()) return true;
  read_excerpt(chunk, contents, weight);
  return false;
}

// The end of a job needs no explaining if all its ranks succeeded, and left no process behind.
bool RecordingHistory::explains_a_death(const Rollup& chunk) const {
  bool has_ranks = false;
  bool has_survivors = false;
  for (const auto& [id, one] : chunk.subjects) {
    if (one.growth(Metric::OomKills) > 0) return true;
    const auto* process = one.subject.as<ProcessInfo>();
    if (process == nullptr) continue;
    if (one.subject.ended && process->exit.has_failed()) return true;
    has_ranks |= process->rank.has_value();
    has_survivors |= !one.subject.ended;
  }
  const bool is_plain = shape_.is_wide() && shape_.has_succeeded && has_ranks && !has_survivors;
  return !is_plain && has_root_ended(chunk);
}

Nanos RecordingHistory::time_at_share(const Rollup& chunk, double share) const {
  return chunk_start_ + static_cast<Nanos>(share * (chunk.last_time - chunk_start_));
}

// An excerpt is the whole chunk, unless its stacks were sampled fast.
void RecordingHistory::read_excerpt(const Rollup& chunk, ChunkContents& contents, double weight) {
  constexpr double kStacksOfAllExcerpts = 1e6;
  constexpr double kFewestRounds = 150;
  const auto threads = std::ranges::count(
      chunk.subjects, Scope::Thread, [](const auto& one) { return one.second.subject.scope(); });
  const double stacks = kStacksOfAllExcerpts / shape_.recordings;
  const double rounds = std::max(stacks / std::max<double>(threads, 1), kFewestRounds);
  const double share = share_of_rounds(chunk, rounds);
  const Nanos until = time_at_share(chunk, share);
  idleness_.set_weight(weight / share);
  idleness_.set_awaits_input(false);
  Excerpt excerpt(log_, idleness_, until);
  contents.replay_start(excerpt, until);
}

// Once the records have shown whether this way of waiting is a hang, more chunks like it add
// nothing. Skipping them spares replaying months of an idle server.
bool RecordingHistory::is_idle_as_before(const Rollup& chunk) {
  constexpr Nanos kLongerThanAChunk = 90 * kSecond;
  const std::uint64_t fingerprint = idle_fingerprint(chunk);
  if (std::exchange(fingerprint_, fingerprint) != fingerprint) fingerprint_since_ = chunk.last_time;
  const Nanos needed = kLongerThanAChunk + (progress_.awaits_input() ? 0 : hang_after_);
  return chunk.last_time - fingerprint_since_ > needed;
}

bool RecordingHistory::waits_as_before(const Rollup& chunk) const {
  return fingerprint_since_ < chunk.last_time && quiet_since() < chunk_start_;
}

bool RecordingHistory::becomes_hang(const Rollup& chunk) const {
  return !is_stalled() && chunk.last_time - quiet_since() >= hang_after_;
}

// Ranks that stay in a collective need replaying only where they come to it, and where their wait
// becomes a hang.
bool RecordingHistory::needs_places(const Rollup& chunk) const {
  return !waits_as_before(chunk) || becomes_hang(chunk);
}

bool RecordingHistory::may_skip_as_still(const Rollup& chunk) const {
  // In a wide run, read_places() stands in for the replay, unless a new wait starts or ends a hang.
  if (needs_places(chunk) && !shape_.is_wide()) return false;
  if (!waits_as_before(chunk) && (becomes_hang(chunk) || is_stalled())) return false;
  return chunk.last_time - chunk_start_ < longest_tick_ && ranks_stood_still(chunk);
}

// A few rounds show where each thread is, and that it stays there. Returns false at any damage.
bool RecordingHistory::read_places(ChunkContents& contents) {
  constexpr double kRounds = 10;
  const Rollup& chunk = *contents.whole_rollup();
  return contents.replay_start(progress_, time_at_share(chunk, share_of_rounds(chunk, kRounds)));
}

void RecordingHistory::forget(const Pruned& pruned) {
  for (const SubjectId process : pruned.processes) {
    progress_.forget(process);
    observations_.forget(process);
  }
}

void RecordingHistory::watch_for_stall(Nanos now) {
  const Nanos since = quiet_since();
  if (is_stalled()) {
    Stall& stall = stalls_.back();
    stall.is_over = since > stall.begin;
    if (!stall.is_over) stall.end = now;
    return;
  }
  if (now - since < hang_after_ || !progress_.has_worked()) return;
  if (progress_.awaits_input()) {
    excused_until_ = now;
    return;
  }
  add_stall({.begin = since,
             .end = now,
             .busy = progress_.busy_since((since + now) / 2),
             .processes = progress_.snapshot()});
}

void RecordingHistory::add_stall(Stall stall) {
  if (stalls_.size() == kMostStalls) stalls_.erase(stalls_.begin());
  stalls_.push_back(std::move(stall));
}

// By the time of the timeout's error the ranks have moved, so they are noted while they wait.
void RecordingHistory::watch_ranks(Nanos now) {
  std::erase_if(rank_waits_,
                [&](const auto& one) { return now - one.second.end > kLongestTeardown; });
  std::shared_ptr<const Stall> seen;
  for (const auto& [rank, since] : progress_.ranks_still_since(now - kShortestTimeout)) {
    RankWait& wait = rank_waits_[rank];
    if (wait.begin != since || now - wait.seen->end > wait.seen->end - since) {
      if (!seen) {
        seen = std::make_shared<Stall>(Stall{.end = now,
                                             .busy = progress_.busy_since((since + now) / 2),
                                             .processes = progress_.snapshot()});
      }
      wait = {since, now, seen};
    }
    wait.end = now;
  }
}

void RecordingHistory::note_timeout(SubjectId rank, Nanos time, bool is_certain) {
  const auto found = rank_waits_.find(rank);
  if (found == rank_waits_.end() || time - found->second.end > kLongestTeardown) return;
  const auto& [begin, end, seen] = found->second;
  const StackId stack = seen->processes.at(rank).main().state.stack;
  if (!is_certain &&
      (end - begin < kShortestWaitToAbort || !awaits_ranks(progress_.table(), stack)))
    return;
  if (!stalls_.empty() && stalls_.back().end >= begin) {
    stalls_.back().end = std::max(stalls_.back().end, end);
  } else {
    add_stall({begin, end, /*is_over=*/true, seen->busy, seen->processes});
  }
}

}  // namespace rv::findings
