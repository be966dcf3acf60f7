#include "channel/sample_ring.hpp"

#include <algorithm>

namespace rv::channel {

void SampleRing::publish(std::string_view sample) {
  if (sample.size() > kLongestSample) return;
  const std::uint64_t position = newest_ + 1;
  Slot& slot = slots_[position % kLength];
  slot.position = 0;
  std::atomic_thread_fence(std::memory_order_release);
  slot.size = sample.copy(slot.bytes.data(), kLongestSample);
  slot.position = position;
  newest_ = position;
}

std::optional<std::string> SampleRing::at(std::uint64_t position) const {
  const Slot& slot = slots_[position % kLength];
  if (position == 0 || slot.position != position) return std::nullopt;
  std::string sample(slot.bytes.data(), std::min<std::size_t>(slot.size, kLongestSample));
  std::atomic_thread_fence(std::memory_order_acquire);
  if (slot.position != position) return std::nullopt;
  return sample;
}

}  // namespace rv::channel
