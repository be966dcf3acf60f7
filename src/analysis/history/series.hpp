#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "analysis/history/time_grid.hpp"

namespace rv {

// A figure's course in the slots of a grid, in base units. However wide a slot is, it keeps the
// least and the greatest value in it.
class Series {
 public:
  struct Slot {
    double min = std::numeric_limits<double>::infinity();
    double max = -std::numeric_limits<double>::infinity();
    double weighted_sum = 0;
    double weight = 0;

    // Empty where nothing was measured.
    std::optional<double> mean() const;
  };

  // What was measured between two moments.
  struct Stretch {
    Nanos from = 0;
    Nanos to = 0;
    double min = 0;
    double mean = 0;
    double max = 0;
    double weight = 0;
  };

  explicit Series(const TimeGrid& grid) : grid_(grid), slots_(grid.size()) {}

  void add(const Stretch& stretch);
  // Makes it the sum of itself and a figure of the same time. The extremes are then bounds.
  void add_up(const Series& other);
  // Takes in the readings of another, none as more than `most`.
  void merge(const Series& other, double most);
  const std::vector<Slot>& slots() const { return slots_; }

 private:
  TimeGrid grid_;
  std::vector<Slot> slots_;
};

}  // namespace rv
