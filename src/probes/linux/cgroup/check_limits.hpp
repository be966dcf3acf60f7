#pragma once

#include <string>
#include <vector>

#include "model/checks.hpp"

namespace rv {

// Checks what can be measured of this process's limits and its host. `root` is a prefix for /proc,
// /sys and /dev, which tests use.
std::vector<Check> check_limits(const std::string& root);

}  // namespace rv
