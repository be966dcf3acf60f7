#pragma once

#include "analysis/run.hpp"
#include "analysis/stack_selection.hpp"
#include "outputs/output_file.hpp"

namespace rv {

// One timeline of counters, events and stacks, for Perfetto. It is written as the run is read.
void write_trace(const Run& run, const StackSelection& selection, OutputFile& out);

}  // namespace rv
