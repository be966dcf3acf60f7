#include "analysis/history/series.hpp"

namespace rv {

std::optional<double> Series::Slot::mean() const {
  return weight > 0 ? std::optional(std::clamp(weighted_sum / weight, min, max)) : std::nullopt;
}

void Series::add(const Stretch& stretch) {
  const Nanos within = std::min(stretch.to, grid_.end) - std::max(stretch.from, grid_.begin);
  // Ticks come a little late, and the sliver that runs over would repeat each peak in the next
  // slot.
  const Nanos sliver = std::min(within, grid_.width) / 10;
  grid_.spread(stretch.from, stretch.to, [&](std::size_t index, Nanos overlap) {
    if (overlap <= sliver) return;
    const double weight = stretch.weight * overlap / (stretch.to - stretch.from);
    Slot& slot = slots_[index];
    slot.min = std::min(slot.min, stretch.min);
    slot.max = std::max(slot.max, stretch.max);
    slot.weighted_sum += stretch.mean * weight;
    slot.weight += weight;
  });
}

void Series::add_up(const Series& other) {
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

void Series::merge(const Series& other, double most) {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Slot& part = other.slots_[i];
    const auto mean = part.mean();
    if (!mean) continue;
    Slot& slot = slots_[i];
    slot.min = std::min({slot.min, part.min, most});
    slot.max = std::max(slot.max, std::min(part.max, most));
    slot.weighted_sum += std::min(*mean, most) * part.weight;
    slot.weight += part.weight;
  }
}

}  // namespace rv
