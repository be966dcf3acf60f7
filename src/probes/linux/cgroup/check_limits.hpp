#pragma once

#include <string>
#include <vector>

#include "model/checks.hpp"

namespace rv {

// What can be measured of the limits on this process, and of its host. `root` is put before /proc,
// /sys and /dev.
std::vector<Check> check_limits(const std::string& root);

}  // namespace rv
