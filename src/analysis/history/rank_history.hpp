#pragma once

#include <array>
#include <optional>
#include <vector>

#include "analysis/history/time_grid.hpp"

namespace rv {

// The course of each rank's figures.
class RankHistory {
 public:
  // In the order of rank_figures().
  enum Figure { kWaiting, kCpu, kMemory, kGpuUse, kGpuMemory, kFigures };

  // With many ranks its slots are wider than those of `finest`.
  RankHistory(const TimeGrid& finest, std::size_t ranks);

  // `row` is the rank's place in Summary::ranks. The value held for `weight` of that stretch.
  void add(Figure figure, std::size_t row, Nanos from, Nanos to, double value, Nanos weight);

  const TimeGrid& grid() const { return grid_; }
  // Empty where nothing was measured.
  std::optional<double> mean(std::size_t figure, std::size_t row, std::size_t slot) const;

 private:
  struct Cell {
    double weighted_sum = 0;
    double weight = 0;
  };

  TimeGrid grid_;
  std::array<std::vector<Cell>, kFigures> cells_;
};

}  // namespace rv
