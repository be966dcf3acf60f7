#pragma once

#include <string>

#include "analysis/summary.hpp"

namespace rv {

// docs/summary.md describes the keys, which never change.
std::string summary_as_json(const Summary& summary);

}  // namespace rv
