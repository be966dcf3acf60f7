#pragma once

#include <atomic>
#include <vector>

#include "model/time.hpp"

namespace rv {

// A page that the supervisor shares with the processes that it forks. Whatever one of them has
// learned about the job is still there if it dies the next moment.
struct JobBoard {
  static constexpr int kUnknown = -1;
  static constexpr int kTakenBack = -1;

  // Throws Error. The page is never unmapped.
  static JobBoard& create();

  // Settles, once, which process runs the job: the recorder's child, or (kTakenBack) the supervisor
  // itself. Returns the winner.
  int claim_job(int pid);

  std::vector<int> helpers() const;

  std::atomic<int> job = 0;
  std::atomic<Nanos> job_began = 0;
  std::atomic<bool> exec_failed = false;
  std::atomic<int> stop_signal = 0;  // While the job is stopped.
  std::atomic<int> wait_status = kUnknown;
  // The first of the latest signals that asked the job to end.
  std::atomic<int> end_request = 0;
  std::atomic<Nanos> end_requested = 0;

  std::atomic<int> supervisor = 0;
  std::atomic<int> follower = 0;
  std::atomic<int> witness = 0;
};

}  // namespace rv
