#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/read/run.hpp"
#include "analysis/series/figures.hpp"
#include "analysis/stacks/hot_functions.hpp"
#include "analysis/stacks/roles.hpp"
#include "analysis/summary/ranks.hpp"
#include "analysis/summary/time_budget.hpp"

namespace rv {

// Times named "seconds" count from the start of the attempt.

struct AttemptSummary {
  int number = 1;
  RunStatus status = RunStatus::Interrupted;
  Exit exit;
  std::optional<Nanos> started_wall;
  double duration_seconds = 0;
};

// What one recorder saw.
struct TaskSummary {
  std::string host;
  RunStatus status = RunStatus::Interrupted;
  Exit exit;
  double start_seconds = 0;
  double end_seconds = 0;               // Of its last record.
  Figures figures;                      // Of its processes, its binding cgroups and the host.
  std::map<Metric, SubjectId> cgroups;  // Which cgroup each such figure is of.
  // Tasks with equal values here saw the same cgroup, machine or CPUs.
  std::map<Metric, std::string> cgroup_names;
  std::string machine;
  std::string cpus;
};

struct HostSummary {
  std::string name;
  RunStatus status = RunStatus::Interrupted;
  Figures figures;                      // Of the job, its binding cgroups and the host itself.
  std::vector<std::size_t> recordings;  // Places in Run::recordings, and in Summary::tasks.
  std::map<Metric, SubjectId> cgroups;  // Which cgroup of the first each such figure is of.
};

struct ProcessSummary {
  std::string host;
  ProcessInfo info;  // With the rank that find_roles() gives.
  std::optional<int> parent_pid;
  std::optional<Role> role;
  double start_seconds = 0;
  std::optional<double> end_seconds;  // Empty if it was alive at the last sample.
  Figures figures;
  SubjectId subject = kNoSubject;
  std::size_t recording = 0;
  bool is_in_budget = false;  // Its main thread's time is part of the time budget.
};

struct GpuSummary {
  struct Process {
    int pid = 0;
    SubjectId subject = kNoSubject;
    Figures figures;
    std::size_t recording = 0;
  };

  std::string host;
  GpuInfo info;
  Figures figures;
  std::vector<Process> processes;
  SubjectId subject = kNoSubject;
  std::size_t recording = 0;          // That `subject` is of.
  std::vector<SubjectRef> seen_also;  // By the host's other tasks.

  // Its size, less what the driver sets aside.
  std::optional<double> usable_bytes() const;
  // These pick the job's own metric where the GPU's would include other jobs.
  Metric utilization_metric() const;
  Metric memory_metric() const;
};

// The steps of the process that made the most, of those with the most trusted source.
struct StepsSummary {
  std::int64_t count = 0;
  std::optional<Stats> seconds;               // Each step counts once, however long it took.
  std::optional<StepperInfo::Source> source;  // Empty if there are no steps.

  bool are_passes() const { return source == StepperInfo::Source::Backward; }
  // As in "412 backward passes".
  std::string_view noun() const;
  // As in the JSON. It is empty if there are no steps.
  std::string_view source_name() const;
};

struct PhaseSummary {
  std::string name;
  Figures figures;
};

struct EventSummary {
  std::string host;
  double seconds = 0;
  Event event;
};

struct RecorderSummary {
  Figures figures;
  std::int64_t stack_samples = 0;
  std::vector<std::string> notices;
};

// Everything that was measured in one attempt, or in a stretch of it.
struct RunFigures {
  std::string directory;
  std::size_t runs_passed_over = 0;  // As in Run.
  Labels labels;
  std::vector<std::string> command;
  bool attached = false;
  AttemptSummary attempt;
  std::optional<RunEnding::Reason> ending;
  std::vector<AttemptSummary> attempts;

  // The stretch that the figures cover.
  double start_seconds = 0;
  double duration_seconds = 0;
  std::optional<Nanos> last_sample_wall;

  std::vector<Gap> gaps;  // Those within that stretch.

  Figures figures;
  std::optional<double> gpu_energy_joules;  // Shared GPUs are left out.
  int expected_tasks = 0;
  std::vector<TaskSummary> tasks;  // One for each recording.
  std::vector<HostSummary> hosts;
  std::vector<RankSummary> ranks;
  std::vector<GpuSummary> gpus;
  std::vector<ProcessSummary> processes;  // In the order in which they were seen.
  StepsSummary steps;
  std::vector<PhaseSummary> phases;  // In the order in which they were seen.
  std::vector<EventSummary> events;
  TimeBudget time_budget;
  StackSummary stacks;
  RecorderSummary recorder;
};

// Gathers the outlines of an attempt's recordings. Add each as soon as it is read: a running task
// seems interrupted once its outline is old.
struct AttemptBuilder {
  void add(const Outline& outline, Nanos clock_lead);
  AttemptSummary finish(int number) const;

  AttemptSummary so_far{.status = RunStatus::Finished};
  Nanos ended_wall = 0;
  std::pair<bool, Nanos> exit_order{true, kForever};  // The first failure is the attempt's exit.
};

// The cgroup whose figure for `metric` stands for the job's: for memory the one that came nearest
// to its limit, for CPU the one with the tightest quota, and otherwise the job's own. Null if no
// cgroup has that figure.
const SubjectRollup* binding_cgroup(const Rollup& rollup, Metric metric);

TaskSummary summarize_task(const Recording& recording, const Outline& outline, const Rollup& rollup,
                           const std::optional<Readings>& once_running);
void add_processes(const Recording& recording, const Rollup& rollup,
                   std::vector<ProcessSummary>& processes);
std::set<int> pids_in_budget(const std::vector<ProcessSummary>& processes, std::size_t recording);
std::vector<GpuSummary> summarize_gpus(const Recording& recording, const Rollup& rollup);

// Both add one host's part to what the hosts before it gave.
void add_steps(const Rollup& rollup, StepsSummary& steps);
void add_phases(const Rollup& rollup, std::vector<PhaseSummary>& phases);

// Fills in each rank's figures from those of its processes and GPUs.
void add_rank_figures(RunFigures& run);

// "GPU0", or "GPU0-MIG1" for a slice.
std::string label_of(const GpuInfo& gpu);
std::string_view name_of(Ownership ownership);

}  // namespace rv
