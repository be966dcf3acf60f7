#pragma once

#include <functional>
#include <optional>

#include "recorder/marks/sample_requests.hpp"
#include "recorder/sampling/restarts.hpp"
#include "recorder/sampling/sample_budget.hpp"
#include "recorder/sampling/sampler.hpp"
#include "store/recording_writer.hpp"

namespace rv {

// Samples on a schedule and appends to the recording, until the job or the recording ends.
class Recorder {
 public:
  // Ends a recording from outside. `check` is called whenever the descriptor `signal` is readable.
  struct StopCondition {
    int signal = -1;
    std::function<std::optional<RunEnding>(Sampler&)> check;
  };

  // The recording's path is sent to `follower` once it exists.
  Recorder(const Target& target, const RunHeader& header, const RecorderOptions& options,
           const Fd& follower);

  // Returns false if not all of the recording reached the disk.
  bool run(const StopCondition& stop_condition);

 private:
  // What must be set before any other member starts a thread.
  struct ProcessSettings {
    ProcessSettings();
  };

  RunEnding sample_until_end(const StopCondition& stop_condition);
  void await_children(Nanos job_ended);
  template <class Work>
  void charge_to_budget(const Work& work);
  void do_due_work(Nanos now);
  void take_due_sample(Nanos now);
  void keep_to_budget(Nanos now);
  bool is_flush_due() const;
  void flush();
  Nanos next_work() const;

  ProcessSettings settings_;
  bool is_wrapped_;
  int follower_;
  Nanos interval_;
  Nanos deadline_;
  Nanos next_sample_;
  std::optional<SampleBudget> budget_;  // Empty if the interval is fixed.
  Nanos exact_charges_until_ = 0;
  bool has_unwritten_ = false;
  std::shared_ptr<SharedRecordingPath> shared_path_ = std::make_shared<SharedRecordingPath>();
  RecordingWriter writer_;
  RestartDetector restarts_;
  Sampler sampler_;
  SampleRequests requests_;
};

// Reads the path that a Recorder sends to `follower`. Empty if no recording was made.
std::optional<RecordingPath> receive_recording_path(const Fd& recorder);

}  // namespace rv
