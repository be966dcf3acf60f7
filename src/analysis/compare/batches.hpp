#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/compare/noise.hpp"
#include "analysis/summary.hpp"

namespace rv {

using BatchMeans = std::vector<BatchMean>;

// A run's figures in each of a few stretches of equal length, with its hosts taken together.
struct Batches {
  struct FunctionTime {
    Function function;
    int line = 0;  // Where most of the time went.
    double seconds = 0;
    BatchMeans threads;  // How many were in it, on average.
  };

  BatchMeans step_seconds;
  BatchMeans cpu_cores;
  BatchMeans cpu_wait_cores;
  BatchMeans share_lost_to_others;  // Of a host's time, by waiting while other work had the CPUs.
  BatchMeans peak_memory;
  BatchMeans gpu_utilization;
  BatchMeans gpu_peak_memory;
  BatchMeans gpu_power;
  std::map<std::string, BatchMeans> phases;  // How many threads were in each, on average.
  std::vector<FunctionTime> functions;
};

// What stands for the job on a GPU: its own figure where the GPU's would include other jobs.
Metric utilization_metric(const GpuSummary& gpu);
Metric memory_metric(const GpuSummary& gpu);

// `summary` is that of `run`. Throws Error.
Batches read_batches(const Run& run, const Summary& summary);

}  // namespace rv
