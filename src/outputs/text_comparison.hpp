#pragma once

#include <string>

#include "analysis/compare/comparison.hpp"

namespace rv {

std::string comparison_as_text(const Comparison& comparison);

}  // namespace rv
