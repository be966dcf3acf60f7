#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/figures.hpp"
#include "analysis/findings/finding.hpp"
#include "analysis/hot_functions.hpp"
#include "analysis/marks.hpp"
#include "analysis/ranks.hpp"
#include "analysis/recording_fold.hpp"
#include "analysis/roles.hpp"
#include "analysis/run.hpp"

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
  // What tells whether two tasks saw the same.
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
  ProcessInfo info;  // With the rank that find_ranks() gives.
  std::optional<int> parent_pid;
  std::optional<Role> role;
  double start_seconds = 0;
  std::optional<double> end_seconds;  // Empty if it was alive at the last sample.
  Figures figures;
  SubjectId subject = kNoSubject;
  std::size_t recording = 0;
};

// A subject, as one recorder saw it.
struct Sighting {
  std::size_t recording = 0;
  SubjectId subject = kNoSubject;

  auto operator<=>(const Sighting&) const = default;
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
  std::size_t recording = 0;        // That `subject` is of.
  std::vector<Sighting> seen_also;  // By the host's other tasks.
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

// Everything that is said of one attempt, or a stretch of it.
struct Summary {
  std::string directory;
  std::vector<std::string> command;
  bool attached = false;
  AttemptSummary attempt;
  std::optional<RunEnding::Reason> ending;
  std::vector<AttemptSummary> attempts;

  // The stretch that the figures cover.
  double start_seconds = 0;
  double duration_seconds = 0;
  std::optional<Nanos> last_sample_wall;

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
  StackSummary stacks;
  std::vector<Finding> findings;  // Worst first.
  RecorderSummary recorder;
};

// A recording that has been read, by summarize() or by a follower as it grew.
struct FoldedRecording {
  const Recording& recording;
  const Outline& outline;
  const RecordingFold& fold;
};

// All throw Error.
Summary summarize(const Run& run);
Summary summarize(const Run& run, const FoldedRecording& only);
Summary summarize(const Run& run, const std::vector<FoldedRecording>& parts);

std::vector<GpuSummary> summarize_gpus(const Recording& recording, const Rollup& rollup);

// "GPU0", or "GPU0-MIG1" for a slice.
std::string label_of(const GpuInfo& gpu);
std::string_view name_of(Ownership ownership);

}  // namespace rv
