#pragma once

#include <deque>

#include "analysis/live/present.hpp"
#include "analysis/summary.hpp"

namespace rv {

// One recording, as far as it has been written.
class LiveRecording {
 public:
  // `recordings` is how many are followed with it.
  explicit LiveRecording(Recording recording, std::size_t recordings = 1);
  LiveRecording(const LiveRecording&) = delete;
  LiveRecording& operator=(const LiveRecording&) = delete;

  // Throws Error.
  void update() { taker_.read(reader_); }

  const Recording& recording() const { return recording_; }
  const Outline& outline() const { return taker_.outline(); }
  const RecordingFold& fold() const { return fold_; }
  const Present& present() const { return present_; }

  // The stretch that has been read.
  Window covered() const;
  // Whether the recording ended within that stretch, which leaves no present to show.
  bool is_over() const;

 private:
  Recording recording_;
  RecordingReader reader_;
  RecordingFold fold_;
  Present present_;
  TimeWindow window_;
  OutlineTaker taker_;
};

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
  Nanos summary_due_ = 0;
};

}  // namespace rv
