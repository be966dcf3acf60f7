#include "analysis/findings/history.hpp"

#include <algorithm>
#include <utility>

#include "analysis/thinning.hpp"

namespace rv::findings {
namespace {

constexpr std::size_t kMostStalls = 8;
constexpr std::uint64_t kChunksReadInFull = 30;
constexpr std::uint64_t kChunksOfAllRecordings = 120;

bool has_died(const SubjectRollup& one) {
  const auto* process = one.subject.as<ProcessInfo>();
  if (process == nullptr || !one.subject.ended) return false;
  return process->is_root || process->exit.has_failed();
}

}  // namespace

History::History(std::size_t recordings)
    : chunks_in_full_(
          std::clamp<std::uint64_t>(kChunksOfAllRecordings / recordings, 1, kChunksReadInFull)) {}

void History::header(const RunHeader& header) {
  hang_after_ = header.hang_after;
  longest_tick_ = 2 * header.interval + hang_after_ / 2;
}

void History::chunk(const ClockPair& /*start*/) {
  is_still_ = false;
  idleness_.set_weight(1);
  idleness_.keep_to_size();
  if (!is_overgrown(activity_.table())) return;
  std::vector<StackId*> stalled;
  for (Stall& stall : stalls_) {
    for (auto& [process, state] : stall.main_threads) stalled.push_back(&state.stack);
  }
  activity_.drop_old_stacks(std::move(stalled));
}

void History::describe(const Subject& subject) {
  timeline_.describe(subject);
  activity_.describe(subject);
  idleness_.describe(subject);
}

void History::sample(const Sample& sample) {
  timeline_.sample(sample);
  activity_.sample(sample);
  if (sample.subject == kJobSubject) {
    idleness_.excuse(idleness_.is_idle() && activity_.awaits_input());
    // When a scheduler suspends a job, it stops the recorder too.
    if (activity_.is_suspended() || sample.span > longest_tick_) excused_until_ = sample.time;
    watch_for_stall(sample.time);
  }
  idleness_.sample(sample);
}

void History::stacks(const StackRound& round) {
  activity_.stacks(round);
  idleness_.stacks(round);
}

void History::rollup(const Rollup& chunk) {
  timeline_.add(chunk);
  for (const auto& [id, one] : chunk.subjects) idleness_.describe(one.subject);
  if (is_still_ && !stalls_.empty() && !stalls_.back().is_over) {
    activity_.skip_still(chunk);
    stalls_.back().end = chunk.last_time;
    return;
  }
  activity_.skip(chunk);
  if (!stalls_.empty()) stalls_.back().is_over = true;
}

bool History::wants_records_of(const Rollup& chunk) {
  ++chunks_offered_;
  const auto explains_a_death = [](const auto& one) {
    return has_died(one.second) || one.second.growth(Metric::OomKills) > 0;
  };
  const bool has_progress = shows_progress(chunk);
  if (has_progress) posture_.reset();
  is_still_ = !has_progress && stays_as_it_was(chunk);
  if (std::ranges::any_of(chunk.subjects, explains_a_death) || !(has_progress || is_still_))
    return true;
  idleness_.set_weight(std::max(static_cast<double>(chunks_offered_) / chunks_in_full_, 1.0));
  // Multiples of the golden ratio spread evenly, and fall in step with no period of the job's.
  const std::uint64_t spread = chunks_offered_ * 0x9e3779b97f4a7c15ULL;
  return spread / chunks_in_full_ <= UINT64_MAX / chunks_offered_;
}

// Once the records have shown whether a job that rests in this way is hanging, more of the same
// changes nothing. Otherwise an idle server's months would all be replayed.
bool History::stays_as_it_was(const Rollup& chunk) {
  constexpr Nanos kLongerThanAChunk = 90 * kSecond;
  const std::uint64_t posture = posture_in(chunk);
  if (std::exchange(posture_, posture) != posture) posture_since_ = chunk.last_time;
  const Nanos needed = kLongerThanAChunk + (activity_.awaits_input() ? 0 : hang_after_);
  return chunk.last_time - posture_since_ > needed;
}

void History::forget(const Pruned& pruned) {
  for (const SubjectId process : pruned.processes) activity_.forget(process);
  idleness_.hand_over(pruned.heirs);
}

void History::watch_for_stall(Nanos now) {
  const Nanos quiet_since = std::max(activity_.last_progress(), excused_until_);
  if (!stalls_.empty() && !stalls_.back().is_over) {
    Stall& stall = stalls_.back();
    stall.is_over = quiet_since > stall.begin;
    if (!stall.is_over) stall.end = now;
    return;
  }
  if (now - quiet_since < hang_after_ || !activity_.has_worked()) return;
  if (activity_.awaits_input()) {
    excused_until_ = now;
    return;
  }
  if (stalls_.size() == kMostStalls) stalls_.erase(stalls_.begin());
  stalls_.push_back({.begin = quiet_since,
                     .end = now,
                     .busy = activity_.busy_since((quiet_since + now) / 2),
                     .main_threads = activity_.main_threads()});
}

}  // namespace rv::findings
