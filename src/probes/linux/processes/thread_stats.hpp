#pragma once

#include <sched.h>

#include <optional>
#include <vector>

#include "os/proc_file.hpp"
#include "probes/linux/processes/proc_parsers.hpp"

namespace rv {

// When the host may last have started a process, and when one whose pid was not tried as the job's.
struct NewPids {
  Nanos last = 0;
  Nanos last_untried = 0;
};

// Reads what the kernel reports only for each thread of a process: run-queue wait, affinity and
// children. Most threads of a pool sleep, so those are read only if the others do not account for
// the process's CPU time.
class ThreadStats {
 public:
  explicit ThreadStats(int pid);

  struct Situation {
    int threads = 0;
    Nanos cpu_time = 0;  // The process's.
    NewPids new_pids;
    bool everything = false;
  };
  // Returns any children that may be new: those of the threads that have run since the last call,
  // or of all threads.
  std::vector<int> update(Nanos now, const Situation& situation);
  // Call instead of update() for a process that has not run since the last update.
  void note_idle(Nanos now);

  std::vector<int> children_of(int tid);

  // Threads that have ended still count, as of their last reading.
  std::optional<Nanos> wait_time() const { return wait_time_; }
  double waiting_threads() const { return waiting_threads_; }
  const cpu_set_t& allowed_cpus() const { return allowed_cpus_; }

 private:
  struct Thread {
    int tid;
    ProcFile schedstat;
    Schedstat counters;
    std::optional<Nanos> last_run;
    // These two are about the current update.
    bool is_fresh = false;
    bool may_have_run = false;
    cpu_set_t allowed_cpus{};
  };

  void list_threads(int thread_count);
  bool is_awake(const Thread& thread, Nanos now) const;
  bool read(Thread& thread, Nanos now);
  bool awake_threads_explain(Nanos now, const Situation& situation);
  std::vector<int> list_children(Nanos now, Nanos last_new_pid, bool everything);

  int pid_;
  ProcFile children_;            // The first thread's.
  std::vector<Thread> threads_;  // In order of their ids.
  Nanos all_read_ = 0;
  Nanos all_children_listed_ = 0;
  // Since all threads were last read: where the process's clock stood, and what threads have shown.
  Nanos cpu_time_at_listing_ = 0;
  Nanos explained_cpu_time_ = 0;
  std::optional<Nanos> wait_time_;
  double waiting_threads_ = 0;
  std::optional<Nanos> updated_;
  cpu_set_t allowed_cpus_{};
};

}  // namespace rv
