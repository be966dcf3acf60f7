#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/summary.hpp"

namespace rv {

// A figure of one run, and how far the run's own unsteadiness could have moved it.
struct Estimate {
  std::optional<double> value;  // Empty if it was not measured.
  std::optional<double> noise;  // Empty with too little data.

  Estimate per(double count) const;
};

// What compare uses of one run.
struct Estimates {
  struct FunctionTime {
    Function function;
    int line = 0;
    Estimate seconds;
  };

  Estimate step_seconds;
  Estimate duration_seconds;
  Estimate cpu_seconds;
  Estimate cpu_cores;
  Estimate peak_memory_bytes;
  Estimate gpu_utilization_percent;
  Estimate peak_gpu_memory_bytes;
  Estimate gpu_energy_joules;
  std::map<std::string, Estimate> phase_seconds;  // In all.
  std::vector<FunctionTime> functions;
  Estimate unseen_function;  // The time of one that no sample caught.
  double share_lost_to_others = 0;
};

// `summary` is that of `run`. Throws Error.
Estimates estimate(const Run& run, const Summary& summary);

}  // namespace rv
