#pragma once

#include <vector>

#include "model/checks.hpp"

namespace rv {

// Throws Error unless /proc is mounted and shows this pid namespace. Otherwise its pids would name
// unrelated processes.
void require_own_proc();

std::vector<Check> check_processes();

}  // namespace rv
