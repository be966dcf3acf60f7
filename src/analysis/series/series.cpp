#include "analysis/series/series.hpp"

#include <array>

namespace rv {

TimeGrid TimeGrid::covering(Nanos begin, Nanos end, Nanos narrowest, std::size_t most_slots) {
  constexpr std::array kRoundMillis{1,      2,      5,       10,      20,     50,     100,
                                    200,    500,    1000,    2000,    5000,   10'000, 20'000,
                                    30'000, 60'000, 120'000, 300'000, 600'000};
  TimeGrid grid{begin, std::max(end, begin + kMillisecond)};
  const auto fits = [&] { return grid.width >= narrowest && grid.size() <= most_slots; };
  for (const int millis : kRoundMillis) {
    grid.width = millis * kMillisecond;
    if (fits()) return grid;
  }
  while (!fits()) grid.width += kRoundMillis.back() * kMillisecond;
  return grid;
}

Aggregate Aggregate::of(Metric metric, const Statistics& statistics) {
  return {from_stored(metric, statistics.mean()), static_cast<double>(statistics.weight),
          from_stored(metric, statistics.min), from_stored(metric, statistics.max)};
}

std::optional<double> Aggregate::mean_in_range() const {
  return weight > 0 ? std::optional(std::clamp(mean, min, max)) : std::nullopt;
}

void Aggregate::merge(const Aggregate& other) {
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  weight += other.weight;
  mean += (other.mean - mean) * other.weight / weight;
}

Series::Series(const TimeGrid& grid) {
  points_.reserve(grid.size());
  for (Nanos begin = grid.begin; points_.size() < grid.size(); begin += grid.width)
    points_.push_back({{}, begin, std::min(begin + grid.width, grid.end)});
}

void Series::append_and_thin(const Point& point, std::size_t columns, Nanos recent) {
  // A live view has thousands of series, so none gets more room than it will use.
  points_.reserve(size_when_thinned_ + columns + 1);
  points_.push_back(point);
  if (points_.size() <= size_when_thinned_ + columns) return;
  const Nanos whole = point.end - points_.front().begin;
  const Nanos old_column = whole / static_cast<Nanos>(columns);
  const Nanos recent_column = std::min(whole, recent) / static_cast<Nanos>(columns);
  std::size_t kept = 1;
  for (std::size_t i = 1; i < points_.size(); ++i) {
    Point& last = points_[kept - 1];
    const Point& next = points_[i];
    if (next.end - last.begin > (next.end < point.end - recent ? old_column : recent_column)) {
      points_[kept++] = next;
    } else {
      last.end = std::max(last.end, next.end);
      last.merge(next);
    }
  }
  points_.resize(kept);
  size_when_thinned_ = kept;
}

}  // namespace rv
