#pragma once

#include <deque>

#include "analysis/pipeline/live_recording.hpp"
#include "os/throttle.hpp"

namespace rv {

// Follows a run as it grows, as tasks join it and, unless one was asked for, into new attempts.
// Every call throws Error.
class LiveRun {
 public:
  explicit LiveRun(RunQuery query);

  void update();

  // In the order of Summary::tasks.
  const std::deque<LiveRecording>& tasks() const { return tasks_; }
  // On a long run it is renewed less often than the tasks, to stay cheap.
  const Summary& summary() const { return summary_; }

 private:
  void open();
  void renew_summary();

  RunQuery query_;
  Run run_;
  std::vector<RecordingPath> listed_;
  std::deque<LiveRecording> tasks_;
  std::vector<RunStatus> statuses_;
  Summary summary_;
  bool summary_is_old_ = false;
  Throttle summary_throttle_{100};
};

}  // namespace rv
