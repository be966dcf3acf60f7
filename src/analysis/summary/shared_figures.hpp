#pragma once

#include <set>
#include <vector>

#include "analysis/summary/run_figures.hpp"

// Several recorders on one machine see the same host, and may see the same cgroups and GPUs. These
// add up what is each one's own, and count the rest once.
namespace rv {

// Hosts come in the order of their first tasks.
std::vector<HostSummary> summarize_hosts(const std::vector<TaskSummary>& tasks);

// Containers with host names of their own may still be on one machine.
Figures figures_of_job(const std::vector<TaskSummary>& tasks);

// Keeps one entry for each host and UUID. The device's figures come from the task that held most of
// its memory.
std::vector<GpuSummary> merge_gpus(std::vector<GpuSummary> gpus);

// Returns the subjects whose samples make up a metric, when combined as the catalogue says.
std::vector<SubjectRef> sources_of(const RunFigures& summary, const HostSummary& host,
                                   Metric metric);
std::vector<SubjectRef> sources_of(const GpuSummary& gpu, Metric metric);

// Tells which readings of a host, a cgroup or a GPU repeat those in another task's recording.
class Repeats {
 public:
  Repeats() = default;
  explicit Repeats(const RunFigures& summary);

  bool has(SubjectRef source) const { return subjects_.contains(source); }
  bool has(SubjectRef source, Metric metric) const;

 private:
  std::set<SubjectRef> subjects_;
};

}  // namespace rv
