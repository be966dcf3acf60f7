#pragma once

#include <string>

#include "analysis/compare/comparison.hpp"
#include "analysis/pipeline/summary.hpp"
#include "model/run_listing.hpp"

namespace rv {

// docs/summary.md and docs/compare.md describe the keys, which never change.
std::string summary_as_json(const Summary& summary);
std::string runs_as_json(const std::vector<RunListing>& runs);
std::string comparison_as_json(const Comparison& comparison);
std::string comparison_as_json(const GroupComparison& all);

}  // namespace rv
