#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "probes/linux/processes/tracked_process.hpp"

namespace rv {

struct TreeOptions {
  int root = 0;
  // Set when this process started the root and is a subreaper. Its own children then belong to the
  // job.
  bool is_wrapped = false;
  bool hides_arguments = false;
  // Recognises runvitals' own processes, which are left out with their descendants.
  std::function<bool(int pid)> is_ours = [](int) { return false; };
};

// Finds the job's processes, and keeps a total of their usage in which each counts exactly once.
//
// When a parent reaps a child, the kernel adds the child's usage to the parent's. That is how
// children that live between two samples are counted. So the total is the usage of the existing
// processes, plus that of processes that are gone and were not reaped by a process of the job.
class ProcessTree {
 public:
  ProcessTree(TreeOptions options, SubjectIds& ids);

  void refresh(Nanos now, bool everything, RecordSink& sink);
  // Call after the processes have been reported.
  void remove_gone_processes();

  // Readable when a process has exited. note_exits() then reads it before its parent can reap it.
  const Fd& exits() const { return exits_; }
  void note_exits(Nanos now);
  // Takes the final usage of a child of this process. Call it before the child is reaped.
  void apply_exit_report(const ExitReport& exit_report, Nanos now);

  // Parents come before their children.
  const std::vector<std::unique_ptr<TrackedProcess>>& processes() const { return processes_; }
  bool has_living() const;
  // Whether no process has changed, or done more than wake briefly, since the last sample.
  bool is_at_rest() const { return is_at_rest_; }
  Usage total() const;
  const Exit& root_exit() const { return root_exit_; }
  // The largest peak RSS of any one process so far.
  std::optional<std::int64_t> peak_rss() const { return peak_rss_; }

 private:
  TrackedProcess* find(int pid) const;
  void add_process(int pid, Nanos now, RecordSink& sink);
  void find_new_processes(Nanos now, bool everything, RecordSink& sink);
  bool try_new_pids(Nanos now, RecordSink& sink);
  void scan_all_processes(Nanos now, RecordSink& sink);
  TrackedProcess* nearest_present_ancestor(const TrackedProcess& gone) const;
  bool is_absorbed(const TrackedProcess& gone) const;
  void catch_up_after_growth(Nanos now);
  void reconcile(Nanos now);

  TreeOptions options_;
  SubjectIds& ids_;
  int own_pid_;
  bool has_children_files_;
  Fd exits_;
  ProcFile orphans_file_;
  ProcFile last_pid_file_{"/proc/sys/kernel/ns_last_pid"};
  std::optional<int> last_pid_;
  NewPids new_pids_;
  bool is_at_rest_ = false;
  bool has_skipped_pids_ = false;
  std::optional<Nanos> began_;
  Nanos orphans_listed_ = 0;

  std::vector<std::unique_ptr<TrackedProcess>> processes_;
  std::unordered_map<int, TrackedProcess*> by_pid_;
  Usage finished_;
  Exit root_exit_;
  std::optional<std::int64_t> peak_rss_;
  std::int64_t last_rss_ = 0;
};

}  // namespace rv
