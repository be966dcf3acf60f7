#pragma once

#include <set>
#include <vector>

#include "analysis/summary.hpp"

// Several recorders on one machine see the same host, and may see the same cgroups and GPUs. These
// add up what is each one's own, and count the rest once.
namespace rv {

// In the order of their first tasks.
std::vector<HostSummary> summarize_hosts(const std::vector<TaskSummary>& tasks);

// Containers with host names of their own may still be on one machine.
Figures figures_of_job(const std::vector<TaskSummary>& tasks);

// One for each host and UUID, with the device's figures from the task that held most of it.
std::vector<GpuSummary> merge_gpus(std::vector<GpuSummary> gpus);

// Whether a GPU's figure is of the task that reads it, rather than of the device.
bool is_own_share_of_gpu(Metric metric);

// Where a figure is read, sample by sample. Several are added up, or for a percentage averaged.
std::vector<Sighting> sightings_of(const Summary& summary, const HostSummary& host, Metric metric);
std::vector<Sighting> sightings_of(const GpuSummary& gpu, Metric metric);

// Tells which readings of a host, a cgroup or a GPU are left to another task's recording.
class Repeats {
 public:
  Repeats() = default;
  explicit Repeats(const Summary& summary);

  bool has(Sighting sighting) const { return subjects_.contains(sighting); }
  bool has(Sighting sighting, Metric metric) const;

 private:
  std::set<Sighting> subjects_;
};

}  // namespace rv
