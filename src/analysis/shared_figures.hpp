#pragma once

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

}  // namespace rv
