#pragma once

#include <string>
#include <vector>

#include "analysis/findings/finding.hpp"

namespace rv {

// The message, the innermost frames of its stack if it has one, and the advice.
std::string finding_as_text(const Finding& finding);

// The first few in full, and the rest by name.
std::string findings_as_text(const std::vector<Finding>& findings);

}  // namespace rv
