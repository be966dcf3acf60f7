#pragma once

#include <vector>

#include "analysis/history/rank_fold.hpp"
#include "analysis/history/series_fold.hpp"
#include "analysis/history/stack_history.hpp"
#include "analysis/pipeline/summary.hpp"

namespace rv {

// A run's series and stacks on one grid of time. Its size does not grow with the run's length.
struct ResampledRun {
  TimeGrid grid;
  Nanos interval = 0;             // Between the recording's samples.
  std::vector<Resampler> series;  // In the order in which they were wanted.
  StackHistory stacks;
  RankSeries ranks;
};

// `summary` is that of `run`. Throws Error.
ResampledRun resample_run(const Run& run, const Summary& summary,
                          const std::vector<Sources>& wanted);

}  // namespace rv
