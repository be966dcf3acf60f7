#include "analysis/pipeline/recording_fold.hpp"

#include <algorithm>
#include <utility>

namespace rv {

void RecordingFold::total_of_chunks(const Rollup& total, std::size_t chunks) {
  forget_pruned();
  TotalFold::total_of_chunks(total, chunks);
}

void RecordingFold::add(const Rollup& rollup) {
  TotalFold::add(rollup);
  keep_to_size();
}

void RecordingFold::chunk(const ClockPair& start) {
  chunk_start_ = start.monotonic;
  TotalFold::chunk(start);
  if (!is_in_total_) forget_pruned();
  history_.chunk(start);
  thin_out(total_.profile);
}

bool RecordingFold::wants_records_of(const Rollup& rollup, ChunkContents& contents) {
  struct FirstTick : RecordSink {
    explicit FirstTick(RecordingFold& owner) : fold(owner) {}
    void sample(const Sample& sample) override { fold.note_first_tick(sample); }
    RecordingFold& fold;
  } first_tick(*this);
  if (history_.wants_records_of(rollup, contents)) return true;
  if (!has_rollups_ && !once_running_)
    contents.replay_start(first_tick, chunk_start_ + 2 * interval_);
  return false;
}

void RecordingFold::rollup(const Rollup& rollup) {
  has_rollups_ = true;
  history_.rollup(rollup);
  TotalFold::rollup(rollup);
}

void RecordingFold::describe(const Subject& subject) {
  history_.describe(subject);
  TotalFold::describe(subject);
  if (subject.ended && !is_in_total_) keep_to_size();
}

void RecordingFold::sample(const Sample& sample) {
  note_first_tick(sample);
  TotalFold::sample(sample);
  history_.sample(sample);
}

void RecordingFold::stacks(const StackRound& round) {
  TotalFold::stacks(round);
  history_.stacks(round);
}

void RecordingFold::note_first_tick(const Sample& sample) {
  if (!once_running_ && !has_rollups_ && sample.subject == kJobSubject && sample.span > 0)
    once_running_ = sample.readings;
}

// A total comes before its chunks, so the history meets the processes after they were pruned.
void RecordingFold::forget_pruned() {
  history_.forget(std::exchange(to_forget_, {}));
}

void RecordingFold::keep_to_size() {
  if (total_.subjects.size() < prune_at_) return;
  const Pruned pruned = prune(total_);
  if (chunks_left_in_total_ > 0) {
    to_forget_ = pruned;
  } else {
    history_.forget(pruned);
  }
  prune_at_ = total_.subjects.size() + kSpareSubjects;
  if (pruned.processes.empty()) return;
  notice(0,
         "The job started too many processes to list. Those that used most and those that ended "
         "last are listed; the totals cover all.");
}

void RecordingFold::event(const Event& event) {
  constexpr std::size_t kMostKept = 1000;
  if (event.kind == EventKind::Observation) {
    history_.event(event);
  } else if (event.kind != EventKind::Notice) {
    if (events_.size() < kMostKept) events_.push_back(event);
  } else if (notices_.size() < kMostKept && std::ranges::count(notices_, event.text) == 0) {
    notices_.push_back(event.text);
  }
}

}  // namespace rv
