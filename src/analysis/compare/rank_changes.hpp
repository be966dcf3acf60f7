#pragma once

#include <string>
#include <vector>

#include "analysis/ranks.hpp"

namespace rv {

// A figure in which one rank changed unlike the rest.
struct RankChange {
  int rank = 0;
  std::string host;  // In the later run.
  const RankFigure* figure = nullptr;
  double before = 0;
  double after = 0;
  double usual_change = 0;  // The median over all ranks.
};

// Ranks are matched by number. Those that differ most come first, with all their figures.
std::vector<RankChange> find_rank_changes(const std::vector<RankSummary>& before,
                                          const std::vector<RankSummary>& after);

}  // namespace rv
