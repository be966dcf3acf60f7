#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/figures.hpp"
#include "analysis/findings/finding.hpp"
#include "analysis/hot_functions.hpp"
#include "analysis/marks.hpp"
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

struct HostSummary {
  std::string name;
  RunStatus status = RunStatus::Interrupted;
  Figures figures;                      // Of the job, its binding cgroups and the host itself.
  std::map<Metric, SubjectId> cgroups;  // Which cgroup each such figure is of.
};

struct ProcessSummary {
  std::string host;
  ProcessInfo info;
  std::optional<int> parent_pid;
  std::optional<Role> role;
  double start_seconds = 0;
  std::optional<double> end_seconds;  // Empty if it was alive at the last sample.
  Figures figures;
  SubjectId subject = kNoSubject;
};

struct GpuSummary {
  struct Process {
    int pid = 0;
    SubjectId subject = kNoSubject;
    Figures figures;
  };

  std::string host;
  GpuInfo info;
  Figures figures;
  std::vector<Process> processes;
  SubjectId subject = kNoSubject;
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
  std::vector<HostSummary> hosts;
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

std::vector<GpuSummary> summarize_gpus(const std::string& host, const Rollup& rollup);

// "GPU0", or "GPU0-MIG1" for a slice.
std::string label_of(const GpuInfo& gpu);
std::string_view name_of(Ownership ownership);

}  // namespace rv
