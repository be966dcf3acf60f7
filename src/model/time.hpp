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

}  // namespace rv
