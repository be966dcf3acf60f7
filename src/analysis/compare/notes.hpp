#pragma once

#include <string>
#include <vector>

#include "analysis/compare/repeats.hpp"

namespace rv {

// Whether two of the runs count their steps in different ways.
bool count_unlike_steps(const RunSet& runs);
// Whether all have steps of one kind, and some made clearly more than others.
bool differ_in_steps(const RunSet& runs);

// Says what makes it less than fair to compare these runs. Of a pair, they are called the first and
// the second, and otherwise by their titles.
std::vector<std::string> comparison_notes(const RunSet& runs, bool is_pair);

}  // namespace rv
