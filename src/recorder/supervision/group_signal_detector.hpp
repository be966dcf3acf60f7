#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/file.hpp"
#include "recorder/supervision/shared_job_state.hpp"

namespace rv {

// Tells whether a signal was sent only to the supervisor, or to the job as well.
//
// It runs an idle process, rv-witness, in the job's process group and cgroup and with the job's
// command line. A signal that reaches the job through any of those also reaches the witness.
class GroupSignalDetector {
 public:
  // Throws Error.
  GroupSignalDetector(const std::vector<std::string>& command, SharedJobState& job_state);
  GroupSignalDetector(const GroupSignalDetector&) = delete;
  GroupSignalDetector& operator=(const GroupSignalDetector&) = delete;
  ~GroupSignalDetector();

  // Whether the witness got the signal too. It waits briefly, because a scheduler signals the
  // processes one after another.
  bool also_received(int signal, int sender);

  // Call when a child has been reaped. A witness that was killed is replaced.
  void note_exit(int pid);

 private:
  struct ReceivedSignal {
    int signal = 0;  // 0 in the reply to a query.
    int sender = 0;
    Nanos time = 0;
  };

  static int report_signals(const Fd& supervisor);
  void start();
  std::optional<ReceivedSignal> receive(Nanos deadline);

  std::string arguments_;
  SharedJobState& job_state_;
  Fd socket_;
  std::vector<ReceivedSignal> unmatched_;
};

}  // namespace rv
