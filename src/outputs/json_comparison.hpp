#pragma once

#include <string>

#include "analysis/compare/comparison.hpp"

namespace rv {

// docs/compare.md describes the keys, which never change.
std::string comparison_as_json(const Comparison& comparison);

}  // namespace rv
