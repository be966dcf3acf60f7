#pragma once

#include <cstdint>

namespace rv {

// A duration, or a moment on the host's monotonic clock unless its name says "wall".
using Nanos = std::int64_t;

inline constexpr Nanos kMicrosecond = 1'000;
inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;
inline constexpr Nanos kForever = INT64_MAX;

constexpr double to_seconds(Nanos time) {
  return static_cast<double>(time) / kSecond;
}

// Whether work that is done once a period, and was last done at `last`, is due. Periods of whole
// seconds end on the clock's whole seconds. Such work then shares one sample, and warm CPU caches.
constexpr bool is_due_again(Nanos now, Nanos last, Nanos period) {
  if (period % kSecond != 0) return now - last >= period;
  return now - now % kSecond - (last - last % kSecond) >= period && now - last >= period / 2;
}

}  // namespace rv
