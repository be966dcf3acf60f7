#pragma once

#include <optional>

#include "analysis/findings/case.hpp"

namespace rv::findings {

// What cpu-throttled and cpu-oversubscribed share: a finding with its times, the thread count, the
// busiest place and the advice, whose message the rule puts its own first sentence before. Empty
// if the shortage was too brief to matter.
std::optional<Finding> cpu_shortage(const Case& run, const char* id,
                                    const Timeline::Stretch& stretch, double cores);

}  // namespace rv::findings
