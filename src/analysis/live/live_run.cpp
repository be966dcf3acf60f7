#include "analysis/live/live_run.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/quantities.hpp"
#include "os/clock.hpp"
#include "os/file.hpp"

namespace rv {

LiveRecording::LiveRecording(Recording recording, std::size_t recordings)
    : recording_(std::move(recording)),
      reader_(recording_.path),
      fold_(RecordingFold::Keep::NotableProcesses, recordings),
      present_(recording_.window.end, fold_, recordings),
      window_(recording_.window, present_),
      taker_(window_) {}

Window LiveRecording::covered() const {
  return {std::max(recording_.window.begin, outline().header.began),
          std::min(recording_.window.end, outline().last_time)};
}

bool LiveRecording::is_over() const {
  return outline().ending && outline().last_time <= recording_.window.end;
}

LiveRun::LiveRun(RunQuery query) : query_(std::move(query)) {
  allow_many_descriptors();  // Each recording is held open.
  open();
  update();
  const bool is_past_the_end = std::ranges::all_of(tasks_, [](const LiveRecording& task) {
    return task.recording().window.begin > task.outline().last_time;
  });
  if (is_past_the_end) {
    throw Error(format("--since is past the end of the recording, which covers {}",
                       show_seconds(summary_.attempt.duration_seconds)));
  }
}

void LiveRun::update() {
  const auto listed = list_recordings(run_.directory);
  // A file that was opened before its header was written gave no start time.
  const bool has_late_header = std::ranges::any_of(tasks_, [](const LiveRecording& task) {
    return task.recording().origin == 0 && task.outline().header.began != 0;
  });
  if (!listed.empty() && (listed != listed_ || has_late_header)) open();

  bool has_new_status = statuses_.size() != tasks_.size();
  statuses_.resize(tasks_.size());
  for (std::size_t i = 0; i < tasks_.size(); ++i) {
    const Nanos read_to = tasks_[i].covered().end;
    if (!tasks_[i].outline().ending) tasks_[i].update();
    summary_is_old_ |= tasks_[i].covered().end != read_to;
    const RunStatus status = tasks_[i].outline().status();
    has_new_status |= std::exchange(statuses_[i], status) != status;
  }
  if (has_new_status || (summary_is_old_ && monotonic_now() >= summary_due_)) renew_summary();
}

void LiveRun::open() {
  query_.run = open_run(query_).directory;
  listed_ = list_recordings(query_.run);
  run_ = open_run(query_);
  // Summarising would read them all again, each time.
  run_.other_attempts.clear();
  tasks_.clear();
  summary_ = {};
  statuses_.clear();
  for (const Recording& recording : run_.recordings)
    tasks_.emplace_back(recording, run_.recordings.size());
}

void LiveRun::renew_summary() {
  constexpr Nanos kRestPerWork = 100;
  const Nanos began = thread_cpu_time();
  std::vector<FoldedRecording> parts;
  parts.reserve(tasks_.size());
  for (const LiveRecording& task : tasks_)
    parts.push_back({task.recording(), task.outline(), task.fold()});
  summary_ = summarize(run_, parts);
  summary_is_old_ = false;
  summary_due_ = monotonic_now() + kRestPerWork * (thread_cpu_time() - began);
}

}  // namespace rv
