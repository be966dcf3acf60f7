#pragma once

#include <string>

#include "analysis/summary.hpp"

namespace rv {

// The usual rank and the odd ones, or all where they are few. Empty with fewer than two.
std::string ranks_as_text(const Summary& summary);

}  // namespace rv
