#pragma once

#include "analysis/run.hpp"
#include "cli/arguments.hpp"

namespace rv {

// The options of every command that reads a run.
void add_reading_options(Arguments& arguments, RunQuery& query);

// Parses the arguments, of which the one operand, if given, names the run.
void parse_run(Arguments& arguments, RunQuery& query);

}  // namespace rv
