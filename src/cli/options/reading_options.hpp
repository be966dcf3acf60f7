#pragma once

#include "analysis/pipeline/first_step.hpp"
#include "cli/parsing/arguments.hpp"

namespace rv {

// The options of every command that reads a run.
void add_reading_options(Arguments& arguments, RunQuery& query);

// RUN@2 is the second attempt of RUN, unless a directory has exactly that name.
void parse_run_name(const std::string& operand, RunQuery& query);

// Parses the arguments. The one operand, if there is any, names the run.
void parse_run(Arguments& arguments, RunQuery& query);

// For output that has no place for notices: it warns if the window's start is an estimate.
Run open_window_and_warn(const RunQuery& query);

}  // namespace rv
