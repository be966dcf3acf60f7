#pragma once

#include <deque>

#include "analysis/live/live_run.hpp"

namespace rv::fleet {

// Follows the recordings that one attempt makes on this host, and those that join it later.
class LocalRecordings {
 public:
  explicit LocalRecordings(RecordingPath own) : own_(std::move(own)) {}

  // Throws Error.
  void update(bool is_last);

  // Empty until the first header has been written. One that is listed keeps its place.
  const std::deque<LiveRecording>& recordings() const { return recordings_; }
  const Run& run() const { return run_; }
  // On a long run it is renewed less often than the recordings, to stay cheap.
  const Summary& summary() const { return summary_; }

 private:
  void look_for_recordings();
  void renew_summary();

  RecordingPath own_;
  Run run_;
  std::vector<RecordingPath> listed_;
  std::deque<LiveRecording> recordings_;
  Summary summary_;
  Nanos listing_due_ = 0;
  Nanos summary_due_ = 0;
};

}  // namespace rv::fleet
