#pragma once

#include <vector>

#include "analysis/history/rank_history.hpp"
#include "analysis/history/series_fold.hpp"
#include "analysis/history/stack_history.hpp"
#include "analysis/summary.hpp"

namespace rv {

// How a run went, on one grid. Its size does not grow with the run's length.
struct History {
  TimeGrid grid;
  Nanos interval = 0;          // Between the recording's samples.
  std::vector<Series> series;  // One for each that was wanted.
  StackHistory stacks;
  RankHistory ranks;
};

// `summary` is that of `run`. Throws Error.
History read_history(const Run& run, const Summary& summary, const std::vector<Sources>& wanted);

}  // namespace rv
