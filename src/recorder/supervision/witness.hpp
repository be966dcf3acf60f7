#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/file.hpp"
#include "recorder/supervision/job_board.hpp"

namespace rv {

// Tells a signal sent to the supervisor alone from one sent to the job as well.
//
// The witness is an idle process beside the job: in its process group and its cgroup, and with its
// command line. Whatever reaches the job by any of those reaches the witness too.
class Witness {
 public:
  // Throws Error.
  Witness(const std::vector<std::string>& command, JobBoard& board);
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  // Waits a moment for it, since a scheduler signals the processes one after another.
  bool also_received(int signal, int sender);

  // Call when a child has been reaped. A witness that was killed is replaced.
  void note_exit(int pid);

 private:
  struct Sighting {
    int signal = 0;  // 0 answers a request to report.
    int sender = 0;
    Nanos time = 0;
  };

  static int report_signals(const Fd& supervisor);
  void start();
  std::optional<Sighting> receive(Nanos deadline);

  std::string arguments_;
  JobBoard& board_;
  Fd socket_;
  std::vector<Sighting> unmatched_;
};

}  // namespace rv
