#pragma once

#include <optional>
#include <string>
#include <vector>

#include "recorder/supervision/witness.hpp"

namespace rv {

enum class Forwarding {
  Auto,  // Only what the job would otherwise miss.
  Always,
  Never,
};

// Passes the supervisor's signals on, so that the job gets each exactly once.
class SignalRelay {
 public:
  // Every signal must be blocked. Throws Error.
  SignalRelay(Forwarding forwarding, const std::vector<std::string>& command, JobBoard& board);

  // Readable when relay() has work, or a child has changed.
  const Fd& signals() const { return signals_; }
  void relay(int job, int recorder);
  void note_exit(int pid);

 private:
  bool job_has_received(int job, int signal, int code, int sender);

  Forwarding forwarding_;
  JobBoard& board_;
  Fd signals_;
  std::optional<Witness> witness_;
};

// Stops this process as the job was stopped, so that the shell sees it. Returns once continued.
void stop_with_job(JobBoard& board);

// Ends this process as the job ended, or returns the exit status that says so.
int end_like(int wait_status);

}  // namespace rv
