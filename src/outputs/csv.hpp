#pragma once

#include <string>
#include <string_view>

#include "analysis/run.hpp"
#include "outputs/output_file.hpp"

namespace rv {

// One row a sample, with the job's, its cgroup's, the host's and each GPU's figures side by side.
// Tasks on one host have rows of their own, and what they share is in those of one.
void write_csv(const Run& run, OutputFile& out);

// One row for each living process in each sample.
void write_process_csv(const Run& run, OutputFile& out);

// A cell that a spreadsheet shows as text, and never runs as a formula.
std::string csv_text(std::string_view text);

}  // namespace rv
