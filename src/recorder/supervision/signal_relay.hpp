#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recorder/supervision/group_signal_detector.hpp"

namespace rv {

enum class Forwarding {
  Auto,  // Forward only the signals that the job did not get itself.
  Always,
  Never,
};

// Passes the supervisor's signals on, so that the job gets each exactly once.
class SignalRelay {
 public:
  // Every signal must be blocked. Throws Error.
  SignalRelay(Forwarding forwarding, const std::vector<std::string>& command,
              SharedJobState& job_state);

  // Readable when relay() has work, or a child has changed state.
  const Fd& signals() const { return signals_; }
  void relay(int job, int recorder);
  void note_exit(int pid);

 private:
  bool job_has_received(int job, int signal, int code, int sender);

  Forwarding forwarding_;
  SharedJobState& job_state_;
  Fd signals_;
  std::optional<GroupSignalDetector> detector_;
};

// Stops this process with the signal that stopped the job, so that the shell sees the stop. Returns
// once continued.
void stop_with_job(SharedJobState& job_state);

// Kills this process with the signal that killed the job, or else returns the exit status to use.
int end_like(int wait_status);

}  // namespace rv
