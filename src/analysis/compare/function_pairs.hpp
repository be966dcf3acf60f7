#pragma once

#include <vector>

#include "analysis/compare/repeats.hpp"

namespace rv {

// One function before and after.
struct FunctionPair {
  Function function;             // As the last run that has it does.
  std::vector<Estimate> before;  // One for each repeat.
  std::vector<Estimate> after;
  std::vector<LineChange> lines;  // Their means. Never empty.

  // `sign` is 1 for the line that grew most, -1 for the one that shrank most, and 0 for the
  // busiest.
  LineChange line_to_show(int sign) const;
};

// If `is_per_step`, each run's times are divided by its number of steps.
std::vector<FunctionPair> pair_functions(const RunSet& before, const RunSet& after,
                                         bool is_per_step);

}  // namespace rv
