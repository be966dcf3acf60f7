#pragma once

#include <string>

#include "analysis/summary.hpp"

namespace rv {

// The steps and the phases. Empty if the job marked neither.
std::string marks_as_text(const Summary& summary);

}  // namespace rv
