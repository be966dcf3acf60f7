#pragma once

#include <limits>
#include <vector>

#include "analysis/series/series.hpp"

namespace rv {

// Folds points of any length, in any order, into a series that has a point for each slot of a grid.
class Resampler {
 public:
  explicit Resampler(const TimeGrid& grid) : grid_(grid), slots_(grid.size()) {}

  // Divides the point's weight among the slots that it overlaps by more than `least_overlap`.
  void add(const Series::Point& point, Nanos least_overlap = 0);
  // Adds another's values to these, slot by slot. The least and the greatest are then only bounds.
  void sum_with(const Resampler& other);
  // Takes in another's readings as further readings of this series, cut off at `most`.
  void merge(const Resampler& other, double most);

  Series series() const;

 private:
  struct Slot {
    double min = std::numeric_limits<double>::infinity();
    double max = -std::numeric_limits<double>::infinity();
    double weighted_sum = 0;
    double weight = 0;

    void add(const Aggregate& readings);
  };

  TimeGrid grid_;
  std::vector<Slot> slots_;
};

}  // namespace rv
