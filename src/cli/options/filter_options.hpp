#pragma once

#include "analysis/runs/selection.hpp"
#include "cli/parsing/arguments.hpp"

namespace rv {

// Adds --tag and --state.
void add_filter_options(Arguments& arguments, RunFilter& filter);

}  // namespace rv
