#pragma once

#include <string>

#include "outputs/fleet/snapshot.hpp"

namespace rv::fleet {

inline constexpr const char* kExpositionType = "text/plain; version=0.0.4; charset=utf-8";

// Prometheus's text format. It has no timestamps, so a series that is left out ends at once.
std::string exposition(const Snapshot& snapshot);

}  // namespace rv::fleet
