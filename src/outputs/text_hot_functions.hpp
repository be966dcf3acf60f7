#pragma once

#include <string>

#include "analysis/hot_functions.hpp"

namespace rv {

// A few lines on where the time went. Empty if no stacks were recorded.
std::string hot_functions_as_text(const StackSummary& stacks);

}  // namespace rv
