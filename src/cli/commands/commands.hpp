#pragma once

#include "cli/parsing/arguments.hpp"

namespace rv {

// Each declares its options, parses them and returns the exit status. They throw Error.
// Shell completion runs a command until it parses, so it must have no effect before that.
int record_command(Arguments& arguments);
int attach_command(Arguments& arguments);
int list_command(Arguments& arguments);
int prune_command(Arguments& arguments);
int summary_command(Arguments& arguments);
int report_command(Arguments& arguments);
int export_command(Arguments& arguments);
int top_command(Arguments& arguments);
int stacks_command(Arguments& arguments);
int compare_command(Arguments& arguments);
int check_command(Arguments& arguments);
int doctor_command(Arguments& arguments);
int metrics_command(Arguments& arguments);
int completions_command(Arguments& arguments);

// The hidden command that the library starts to record the process that it is in.
int run_watcher(std::vector<std::string> words);

}  // namespace rv
