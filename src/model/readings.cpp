#include "model/readings.hpp"

#include <algorithm>
#include <cmath>

namespace rv {

void Readings::set(Metric metric, std::optional<double> value) {
  if (value && std::isfinite(*value)) {
    set_stored(metric, to_stored(metric, *value));
  } else {
    erase(metric);
  }
}

std::optional<double> Readings::get(Metric metric) const {
  const auto stored = get_stored(metric);
  if (!stored) return std::nullopt;
  return from_stored(metric, static_cast<double>(*stored));
}

void Readings::set_stored(Metric metric, std::int64_t stored) {
  // Most figures are set in metric order, so appending is the common case.
  if (readings_.empty() || readings_.back().metric < metric)
    return readings_.push_back({metric, stored});
  const auto place = std::ranges::lower_bound(readings_, metric, {}, &Reading::metric);
  if (place != readings_.end() && place->metric == metric) {
    place->stored = stored;
  } else {
    readings_.insert(place, {metric, stored});
  }
}

std::optional<std::int64_t> Readings::get_stored(Metric metric) const {
  const auto place = std::ranges::lower_bound(readings_, metric, {}, &Reading::metric);
  if (place == readings_.end() || place->metric != metric) return std::nullopt;
  return place->stored;
}

void Readings::erase(Metric metric) {
  std::erase_if(readings_, [metric](const Reading& reading) { return reading.metric == metric; });
}

}  // namespace rv
