#pragma once

#include <string>
#include <vector>

#include "analysis/history/rank_history.hpp"
#include "analysis/ranks.hpp"

namespace rv::report {

// One figure of every rank over time, as the page reads it.
struct HeatMap {
  const RankFigure* figure = nullptr;
  double most = 0;
  // Rank by rank, two characters a slot: the digits of a share of `most`, out of 4095, in base 64,
  // with '?' for 0. Two spaces are a gap.
  std::string cells;
};

// Figures that were never measured are left out.
std::vector<HeatMap> make_heat_maps(const RankHistory& history, std::size_t ranks);

}  // namespace rv::report
