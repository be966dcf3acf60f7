#pragma once

#include "analysis/run.hpp"
#include "cli/arguments.hpp"

namespace rv {

// The options of every command that reads a run.
void add_reading_options(Arguments& arguments, RunQuery& query);

// RUN@2 is the second attempt of RUN, unless a directory has that very name.
void name_run(const std::string& operand, RunQuery& query);

// Parses the arguments, of which the one operand, if given, names the run.
void parse_run(Arguments& arguments, RunQuery& query);

}  // namespace rv
