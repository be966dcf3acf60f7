#pragma once

#include <optional>
#include <string>

#include "analysis/summary.hpp"

namespace rv::findings {

inline constexpr double kNearMemoryLimit = 0.9;

// The latest share of its limit that the fullest of the job's cgroups holds. Empty with no limit.
std::optional<double> share_of_memory_limit(const Rollup& rollup);

// One line on a job that is near that limit: how near, and its largest process and where that is.
std::string memory_alert(const FoldedRecording& part);

}  // namespace rv::findings
