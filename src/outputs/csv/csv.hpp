#pragma once

#include <string>
#include <vector>

#include "analysis/pipeline/summary.hpp"
#include "outputs/files/output_file.hpp"

namespace rv {

// One row a sample, with the job's, its cgroup's, the host's and each GPU's figures side by side.
// Tasks on one host have separate rows, and figures that they share appear in only one task's.
void write_csv(const Run& run, OutputFile& out);

// One row for each living process in each sample.
void write_process_csv(const Run& run, OutputFile& out);

inline constexpr const char* kAggregateCsvName = "aggregate_resource_usage.csv";

// The name under which an attempt's file is kept once the next attempt has begun.
inline std::string aggregate_csv_name_of(int attempt) {
  return "aggregate_resource_usage.attempt-" + std::to_string(attempt) + ".csv";
}

// Each GPU's means and maxima, in InnerEye's layout. With no GPU, it has only its header.
std::string aggregate_csv(const std::vector<GpuSummary>& gpus);

}  // namespace rv
