#pragma once

#include <string>
#include <vector>

#include "analysis/read/run.hpp"
#include "analysis/stacks/run_profile.hpp"
#include "outputs/files/output_file.hpp"

// The formats that stacks are exported in.
namespace rv {

// A line for each stack: "process;thread;function (file:line);... microseconds".
void write_folded(const RunProfile& profile, OutputFile& out);

// A gzipped profile.proto message, whose samples are labelled with their process and thread.
void write_pprof(const RunProfile& profile, OutputFile& out);

// speedscope's own format, with a profile for each thread. It opens at the busiest thread.
void write_speedscope(const RunProfile& profile, OutputFile& out);

// One timeline of counters, events and stacks, for Perfetto. It is written as the run is read.
void write_trace(const Run& run, const StackSelection& selection, OutputFile& out);

// The calls that were made below the last of `callers`, as HTML that needs no script. `callers` is
// a stack, outermost first and not empty. Calls straight into a file of `hidden_folder` are left
// out. Empty if no time is left.
std::string call_tree_as_html(const RunProfile& profile, const std::vector<Function>& callers,
                              std::string_view hidden_folder);

}  // namespace rv
