#pragma once

#include <sched.h>

#include <optional>
#include <unordered_map>
#include <vector>

#include "probes/linux/processes/proc_file.hpp"
#include "probes/linux/processes/proc_parsers.hpp"

namespace rv {

// Reads what the kernel reports only for each thread of a process: run-queue wait, affinity and
// children.
class ThreadStats {
 public:
  explicit ThreadStats(int pid);

  // Returns the children of the threads that have run since the last call, or of all threads.
  std::vector<int> update(Nanos now, int thread_count, bool all_children);
  // Call instead of update() for a process that has not run since the last update.
  void note_idle(Nanos now);

  // Threads that have ended still count, as of their last reading.
  std::optional<Nanos> wait_time() const { return wait_time_; }
  double waiting_threads() const { return waiting_threads_; }
  const cpu_set_t& allowed_cpus() const { return allowed_cpus_; }

 private:
  std::vector<int> list_threads(int thread_count) const;
  std::string read(int tid, std::string_view name, ProcFile& of_first_thread) const;

  int pid_;
  // Opening a file costs several times as much as reading it, so the first thread's files stay
  // open.
  ProcFile schedstat_;
  ProcFile children_;
  std::unordered_map<int, Schedstat> threads_;
  std::optional<Nanos> wait_time_;
  double waiting_threads_ = 0;
  std::optional<Nanos> updated_;
  cpu_set_t allowed_cpus_{};
};

}  // namespace rv
