#include "analysis/series/resampler.hpp"

namespace rv {

void Resampler::Slot::add(const Aggregate& readings) {
  min = std::min(min, readings.min);
  max = std::max(max, readings.max);
  weighted_sum += readings.mean * readings.weight;
  weight += readings.weight;
}

void Resampler::add(const Series::Point& point, Nanos least_overlap) {
  grid_.spread(point.begin, point.end, [&](std::size_t index, Nanos overlap) {
    const double weight = point.weight * overlap / (point.end - point.begin);
    if (overlap > least_overlap) slots_[index].add({point.mean, weight, point.min, point.max});
  });
}

void Resampler::sum_with(const Resampler& other) {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Slot& part = other.slots_[i];
    Slot& sum = slots_[i];
    if (part.weight <= 0) continue;
    sum = sum.weight <= 0
              ? part
              : Slot{sum.min + part.min, sum.max + part.max, sum.weighted_sum + part.weighted_sum,
                     std::max(sum.weight, part.weight)};
  }
}

void Resampler::merge(const Resampler& other, double most) {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const auto& [min, max, weighted_sum, weight] = other.slots_[i];
    if (weight <= 0) continue;
    const double mean = std::clamp(weighted_sum / weight, min, max);
    slots_[i].add({std::min(mean, most), weight, std::min(min, most), std::min(max, most)});
  }
}

Series Resampler::series() const {
  Series series(grid_);
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const auto& [min, max, weighted_sum, weight] = slots_[i];
    if (weight > 0) series[i] = {weighted_sum / weight, weight, min, max};
  }
  return series;
}

}  // namespace rv
