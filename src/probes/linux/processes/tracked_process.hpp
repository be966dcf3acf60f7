#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "model/records.hpp"
#include "os/proc_file.hpp"
#include "os/process_stat.hpp"
#include "probes/linux/processes/blocking_call.hpp"
#include "probes/linux/processes/mapping_count.hpp"
#include "probes/linux/processes/process_limits.hpp"
#include "probes/linux/processes/rate_window.hpp"
#include "probes/linux/processes/thread_stats.hpp"

namespace rv {

// What waitid tells a parent about an exited child. The usage includes the children that it reaped.
struct ExitReport {
  int pid = 0;
  int wait_status = 0;
  Usage usage;
  std::optional<std::int64_t> peak_rss_bytes;  // The largest of the process and those children.
};

// One process of the job. Its files are read only when its CPU clock shows that it has run.
class TrackedProcess {
 public:
  // Null if the process is gone or hidden. `is_new` says that it began during the recording, so
  // that its counters count from zero.
  static std::unique_ptr<TrackedProcess> open(int pid, Nanos now, bool is_new,
                                              bool hides_arguments);

  void begin_subject(SubjectId id, const TrackedProcess* parent, bool is_root, RecordSink& sink);

  // Call once a sample, before refresh().
  void read_clock();
  // Reads what may have changed, or everything. Returns the pids of any children that it found.
  std::vector<int> refresh(Nanos now, bool everything, NewPids new_pids);
  void read_counters(Nanos now);
  // Reads the counters if it has run at all since they were last read.
  void catch_up(Nanos now);
  std::vector<int> children_of_first_thread() { return threads_.children_of(pid_); }
  void check_existence();
  void apply_exit_report(const ExitReport& exit_report, Nanos now);

  // Whether the kernel added the child's usage to this process's, which it does not for a parent
  // that ignores SIGCHLD or a child that was orphaned. Ask once for each child that is gone.
  bool has_absorbed(const TrackedProcess& child);
  // Call once a sample. It forgets the page faults of reaped children that no known child has
  // matched for two samples.
  void age_reaped_faults();

  // Sends a sample if anything changed, and the last description once the process has ended.
  // `shared` has the limits of the kernel and the cgroups.
  void report(Nanos now, std::optional<std::int64_t> memory_share, const ProcessLimits& shared,
              RecordSink& sink);

  int pid() const { return pid_; }
  SubjectId subject() const { return subject_.id; }
  const ProcessInfo& info() const { return *subject_.as<ProcessInfo>(); }
  const ProcessStat& stat() const { return stat_; }
  const std::optional<ProcessMemory>& memory() const { return memory_; }
  const ThreadStats& threads() const { return threads_; }
  std::optional<int> descriptors() const { return descriptors_; }
  MappingCount& mappings() { return mappings_; }
  std::optional<std::int64_t> peak_rss() const { return peak_rss_; }
  Nanos cpu_time() const { return cpu_time_; }
  unsigned execs() const { return execs_; }
  // Its own usage, with that of the children that it has reaped.
  Usage usage() const;
  bool has_io() const { return has_io_; }
  bool is_io_denied() const { return io_denied_; }
  // Readable once the process has exited. Invalid on kernels before 5.3.
  const Fd& exit_signal() const { return pidfd_; }

  // Whether it still runs the program that it inherited from its parent.
  bool is_fork() const { return is_fork_ && execs_ == 0; }
  bool is_new() const { return is_new_; }
  bool has_run() const { return has_run_; }
  bool is_at_rest() const;
  bool has_reaped_faults() const { return reaped_faults_ > 0; }
  bool has_ended() const { return ended_.has_value(); }
  bool has_exit_report() const { return has_exit_report_; }
  bool is_gone() const { return gone_; }

 private:
  TrackedProcess(int pid, Nanos now, bool is_new, bool hides_arguments);

  bool is_quiet() const { return quiet_readings_ > 0; }
  bool is_stat_due(Nanos now) const;
  // With `may_rest`, a process that has only used a little CPU time
  // has nothing more read, and is not reported.
  void read_stat(Nanos now, std::optional<Nanos> clock, bool may_rest);
  void read_io(Nanos now);
  std::vector<int> read_details(Nanos now, bool everything,
                                const ThreadStats::Situation& situation);
  void read_memory();
  void read_identity();
  void read_descriptors();
  void read_blocking_call(Nanos now);
  void note_end(Nanos now, std::optional<int> wait_status);
  void note_gone(Nanos now);
  void set_readings(Readings& readings, std::optional<double> cores,
                    std::optional<std::int64_t> memory_share, const ProcessLimits& shared) const;

  struct LastRead {
    Nanos time = 0;
    Nanos cpu_time = -1;
  };

  // What every sample touches comes first, since the CPU's caches are cold by then.
  int pid_;
  unsigned execs_ = 0;
  bool is_new_;
  bool is_fork_ = false;
  bool hides_arguments_;
  bool has_changed_ = true;
  bool described_ = false;
  bool has_run_ = true;
  bool has_exit_report_ = false;
  bool gone_ = false;
  bool has_io_ = false;
  bool io_denied_ = false;
  int quiet_readings_ = 0;  // How many in a row have shown a change in nothing but CPU time.
  std::optional<Nanos> ended_;
  std::optional<Nanos> clock_;
  Nanos cpu_time_ = 0;
  Nanos burst_ = 0;        // The CPU time used since the last sample.
  Nanos usual_burst_ = 0;  // The longest that the quiet readings have followed.
  LastRead counters_read_;
  LastRead io_read_;
  LastRead details_read_;
  LastRead call_read_;
  LastRead last_report_;
  Nanos all_read_ = 0;
  Nanos details_backoff_ = 0;
  Nanos call_pause_ = 0;
  Nanos load_expires_ = kForever;  // When the reported use of cores must be reported again.
  std::int64_t faults_at_details_ = 0;
  std::int64_t reaped_faults_ = 0;
  std::int64_t earlier_reaped_faults_ = 0;
  std::optional<std::int64_t> reported_share_;
  std::optional<Awaited> awaited_;
  std::optional<int> descriptors_;
  std::optional<std::int64_t> peak_rss_;
  RateWindow cpu_rate_;
  std::optional<ProcessMemory> memory_;
  Usage usage_;
  ProcessStat stat_;
  MappingCount mappings_;
  ThreadStats threads_;
  Subject subject_;

  ProcFile stat_file_;
  ProcFile status_file_;
  ProcFile io_file_;
  ProcFile syscall_file_;
  Fd pidfd_;
  Usage absorbed_;
  ProcessLimits limits_;
  Sample reported_;
};

}  // namespace rv
