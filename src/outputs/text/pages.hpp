#pragma once

#include <string>
#include <vector>

#include "analysis/compare/comparison.hpp"
#include "analysis/stacks/last_stacks.hpp"
#include "model/checks.hpp"

// What `compare`, `stacks`, `doctor` and `metrics` print. Each is in the file of its name.
namespace rv {

std::string comparison_as_text(const Comparison& comparison);
std::string comparison_as_text(const GroupComparison& all, bool were_groups_given);

// Shows each distinct stack once, below a list of the threads that are in it.
std::string stacks_as_text(const StackSnapshot& snapshot);

std::string checks_as_text(const std::vector<Check>& checks);

// The metric catalogue as Markdown. docs/metrics.md is a copy of it.
std::string metric_reference();

}  // namespace rv
