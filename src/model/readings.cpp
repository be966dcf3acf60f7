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

// A subject has so few figures that a plain search is quicker than a binary one.
std::int64_t& Readings::stored_at(Metric metric) {
  // Most figures are set in metric order, so appending is the common case.
  if (readings_.empty() || readings_.back().metric < metric)
    return readings_.emplace_back(Reading{metric, 0}).stored;
  auto place = readings_.begin();
  while (place->metric < metric) ++place;
  return (place->metric == metric ? place : readings_.insert(place, {metric, 0}))->stored;
}

std::optional<std::int64_t> Readings::get_stored(Metric metric) const {
  for (const Reading& reading : readings_) {
    if (reading.metric == metric) return reading.stored;
  }
  return std::nullopt;
}

void Readings::erase(Metric metric) {
  std::erase_if(readings_, [metric](const Reading& reading) { return reading.metric == metric; });
}

}  // namespace rv
