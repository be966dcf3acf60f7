#pragma once

#include <string>

#include "analysis/last_stacks.hpp"

namespace rv {

// Each distinct stack once, under the threads that are in it.
std::string stacks_as_text(const StackSnapshot& snapshot);

}  // namespace rv
