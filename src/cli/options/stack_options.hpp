#pragma once

#include "analysis/stacks/stack_selection.hpp"
#include "cli/parsing/arguments.hpp"

namespace rv {

// --process, --thread and --on-cpu.
void add_stack_options(Arguments& arguments, StackSelection& selection);
void add_phase_option(Arguments& arguments, StackSelection& selection);

}  // namespace rv
