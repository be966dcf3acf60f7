#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "model/metrics.hpp"
#include "model/statistics.hpp"

namespace rv {

// A stretch of a run, cut into slots of one width. Times count from the start of the attempt.
struct TimeGrid {
  Nanos begin = 0;
  Nanos end = 0;  // The last slot may be cut short.
  Nanos width = kSecond;

  // Picks the narrowest round width that is at least `narrowest` and needs at most `most_slots`.
  static TimeGrid covering(Nanos begin, Nanos end, Nanos narrowest, std::size_t most_slots);

  std::size_t size() const { return std::max<Nanos>((end - begin + width - 1) / width, 1); }

  // Calls visit(slot, overlap) for each slot that the time between `from` and `to` overlaps.
  template <class Visit>
  void spread(Nanos from, Nanos to, Visit visit) const {
    from = std::max(from, begin);
    to = std::min(to, end);
    while (from < to) {
      const Nanos slot = (from - begin) / width;
      const Nanos stop = std::min(to, begin + (slot + 1) * width);
      visit(static_cast<std::size_t>(slot), stop - from);
      from = stop;
    }
  }
};

// The weighted mean and the range of some readings, in base units.
struct Aggregate {
  double mean = 0;
  double weight = 0;  // Usually the time that was measured. It is 0 if nothing was.
  double min = mean;
  double max = mean;

  // The weight is in nanoseconds.
  static Aggregate of(Metric metric, const Statistics& statistics);

  // Returns nothing if nothing was measured. The mean of a sum of series, or one that was rounded,
  // can lie outside the range, so it is moved into it.
  std::optional<double> mean_in_range() const;

  // Both must have weight.
  void merge(const Aggregate& other);
};

// A time series. However long a point is, it keeps the least and the greatest reading in it.
class Series {
 public:
  struct Point : Aggregate {
    Nanos begin = 0;
    Nanos end = 0;
  };

  Series() = default;
  // Makes a point with no weight for each slot of the grid.
  explicit Series(const TimeGrid& grid);

  // The oldest comes first. In a series on a grid, a point with no weight is a gap.
  const std::vector<Point>& points() const { return points_; }
  Aggregate& operator[](std::size_t index) { return points_[index]; }

  void append(const Point& point) { points_.push_back(point); }

  // Appends a point, and merges neighbours now and then so that the series stays a fixed size.
  // It can still be drawn in `columns` columns, both as a whole and over its last `recent`.
  void append_and_thin(const Point& point, std::size_t columns, Nanos recent);

 private:
  std::vector<Point> points_;
  std::size_t size_when_thinned_ = 0;
};

}  // namespace rv
