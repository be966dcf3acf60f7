#pragma once

#include <string>
#include <vector>

#include "analysis/summary.hpp"

namespace rv {

inline constexpr const char* kAggregateCsvName = "aggregate_resource_usage.csv";

// Each GPU's means and maxima, in InnerEye's layout. With no GPU, it has only its header.
std::string aggregate_csv(const std::vector<GpuSummary>& gpus);

}  // namespace rv
