#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/job_process.hpp"
#include "probes/linux/host/pacing.hpp"
#include "probes/linux/memory/memory_estimator.hpp"
#include "probes/linux/processes/process_tree.hpp"

namespace rv {

// The limits that cgroups put on the job.
struct JobLimits {
  std::optional<double> memory_bytes;
  std::optional<double> cpu_cores;
  std::optional<double> tasks;  // Processes and threads together.
};

// Samples the job as a whole and each of its processes. A sample has two steps, read() and
// report(), and the other probes run between them: they need the list of processes, and the job's
// figures need the limits that they find.
class JobProbe {
 public:
  // A wrapped job's counters are zero at `began`.
  JobProbe(const TreeOptions& options, Nanos began, SubjectIds& ids);

  // Returns the living processes. With `everything`, no reading is skipped to save time.
  std::span<const JobProcess> read(Nanos now, bool everything, bool is_last, RecordSink& sink);
  // Once the job has ended, only counters and rates are reported, not gauges such as memory.
  const Sample& report(const JobLimits& limits, bool job_has_ended, RecordSink& sink);

  ProcessTree& tree() { return tree_; }
  MemoryEstimator& memory() { return memory_; }
  // The process with the most memory. Its cgroups and mounts are used as the job's.
  int largest_pid() const { return largest_pid_; }
  // For how long the job has lost no process, and has hardly worked, grown or written.
  Nanos time_asleep() const { return now_ - last_awake_; }

 private:
  void count_due_mappings(Nanos now);
  void note_growth();
  void set_counters(Readings& readings, Nanos time, const Usage& usage,
                    std::optional<Nanos> wait_time);
  void set_levels(Readings& readings) const;
  std::optional<std::int64_t> launcher_bytes();

  bool is_wrapped_;
  ProcessTree tree_;
  MemoryEstimator memory_;
  std::vector<JobProcess> living_;
  std::vector<MemoryCounters> memory_counters_;
  const MemoryEstimate* estimate_ = nullptr;
  int largest_pid_;
  ProcessLimits kernel_limits_ = read_kernel_limits();
  // Counts of mappings rest until these times, which keeps them to a share of a core.
  Nanos mappings_paid_until_ = 0;
  Nanos urgent_mappings_paid_until_ = 0;

  PeriodTimer own_fault_readings_;

  Nanos now_;
  Nanos last_awake_ = now_;
  std::int64_t bytes_at_growth_ = 0;  // Its memory plus what it had written.
  Sample latest_;
  bool has_reported_ = false;
  Usage total_;
  SubjectId launcher_ = kNoSubject;
  std::int64_t launcher_reading_ = 0;
  std::optional<std::int64_t> launcher_bytes_;
  bool has_io_ = false;
  std::optional<Nanos> wait_time_;
  Nanos wait_time_of_gone_ = 0;
  int allowed_cpus_ = 0;
  RateWindow cpu_rate_;
  RateWindow read_rate_;
  RateWindow write_rate_;
};

}  // namespace rv
