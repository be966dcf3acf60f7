#include "analysis/pipeline/live_run.hpp"

#include <algorithm>

#include "analysis/pipeline/first_step.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/quantities.hpp"
#include "os/file.hpp"

namespace rv {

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
  const auto read = [&](const Recording& recording) {
    LiveRecording& task = tasks_[recording.index];
    const Nanos read_to = task.covered().end;
    task.read();
    return task.covered().end != read_to;
  };
  for_each_recording(run_, read, [&](const Recording& recording, bool has_grown) {
    summary_is_old_ |= has_grown;
    const RunStatus status = tasks_[recording.index].outline().status();
    has_new_status |= std::exchange(statuses_[recording.index], status) != status;
  });
  if (has_new_status || (summary_is_old_ && summary_throttle_.is_due()))
    summary_throttle_.run([this] { renew_summary(); });
}

void LiveRun::open() {
  query_.run = open_run(query_).directory;
  listed_ = list_recordings(query_.run);
  run_ = open_window(query_);
  // Every summary would otherwise read the other attempts again.
  run_.other_attempts.clear();
  tasks_.clear();
  summary_ = {};
  statuses_.clear();
  for (const Recording& recording : run_.recordings)
    tasks_.emplace_back(recording, LiveRecording::Keep::FoldAndState, run_.shape());
}

void LiveRun::renew_summary() {
  std::vector<FoldedRecording> parts;
  parts.reserve(tasks_.size());
  for (const LiveRecording& task : tasks_) parts.push_back(task.folded());
  summary_ = summarize(run_, parts);
  summary_is_old_ = false;
}

}  // namespace rv
