#include "analysis/live/trail.hpp"

#include <algorithm>

namespace rv {

void Trail::add(Nanos time, Nanos span, double value) {
  if (span <= 0) return;
  points_.push_back({time - span, time, value, static_cast<double>(span)});
  if (points_.size() > points_kept_ + finest_slots_) coarsen();
}

std::vector<std::optional<double>> Trail::slots(Window stretch, std::size_t count) const {
  std::vector<std::optional<double>> values(count);
  if (count == 0 || stretch.end <= stretch.begin) return values;
  const Nanos length = (stretch.end - stretch.begin - 1) / static_cast<Nanos>(count) + 1;
  std::vector<Point> sums(count);
  for (const Point& point : points_) {
    const Nanos to = std::min(point.to, stretch.end);
    for (Nanos from = std::max(point.from, stretch.begin); from < to;) {
      const Nanos slot = (from - stretch.begin) / length;
      const Nanos stop = std::min(to, stretch.begin + (slot + 1) * length);
      blend(sums[slot], point.value, point.weight * (stop - from) / (point.to - point.from));
      values[slot] = sums[slot].value;
      from = stop;
    }
  }
  return values;
}

void Trail::blend(Point& into, double value, double weight) const {
  into.weight += weight;
  into.value = keeps_peaks_ ? std::max(into.value, value)
                            : into.value + (value - into.value) * (weight / into.weight);
}

void Trail::coarsen() {
  const Nanos now = points_.back().to;
  const Nanos whole = now - points_.front().from;
  std::vector<Point> kept;
  for (const Point& point : points_) {
    const Nanos seen_within = point.to < now - kRecent ? whole : std::min(whole, kRecent);
    if (kept.empty() ||
        point.to - kept.back().from > seen_within / static_cast<Nanos>(finest_slots_)) {
      kept.push_back(point);
    } else {
      kept.back().to = std::max(kept.back().to, point.to);
      blend(kept.back(), point.value, point.weight);
    }
  }
  points_ = std::move(kept);
  points_kept_ = points_.size();
}

}  // namespace rv
