#pragma once

#include <array>
#include <map>

#include "analysis/series/resampler.hpp"
#include "analysis/summary/run_figures.hpp"

namespace rv {

// A series for each figure of each rank.
struct RankSeries {
  // These are in the order of rank_figures().
  enum Figure { kWaiting, kCpu, kMemory, kGpuUse, kGpuMemory, kFigures };

  // With many ranks, the slots are wider than those of `finest`.
  RankSeries(const TimeGrid& finest, std::size_t ranks);

  TimeGrid grid;
  std::array<std::vector<Resampler>, kFigures> rows;  // Each is in the order of Summary::ranks.
};

// Adds one recording's samples to the ranks' series. StackFold adds the time spent waiting.
class RankFold : public RecordingSink {
 public:
  RankFold(const Recording& recording, const std::vector<RankSummary>& ranks, RankSeries& series);

  void header(const RunHeader& header) override { interval_ = header.interval; }
  bool takes_total(Nanos /*begin*/, Nanos /*end*/) const override { return true; }
  void chunk(const ClockPair& start) override { chunk_start_ = start.monotonic; }
  void rollup(const Rollup& rollup) override;
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;

 private:
  struct Term {
    Metric metric;
    std::optional<double> latest;
  };

  // One figure of one rank.
  struct Sum {
    Resampler* series;
    std::vector<Term*> terms;
  };

  void add_latest(Nanos from, Nanos to);

  Nanos origin_;
  Nanos interval_ = 0;
  Nanos chunk_start_ = 0;
  std::multimap<SubjectId, Term> terms_;
  std::vector<Sum> sums_;
};

}  // namespace rv
