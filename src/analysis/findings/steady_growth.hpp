#pragma once

#include <optional>

#include "analysis/findings/case.hpp"

namespace rv::findings {

// Twenty seconds of growth must be enough, though its ends are blurred.
inline constexpr Nanos kShortestLeak = 16 * kSecond;

struct SteadyGrowth {
  Nanos begin = 0;
  Nanos end = 0;
  double from = 0;
  double to = 0;
  double per_second = 0;

  double seconds_until(double limit) const { return std::max(limit - to, 0.0) / per_second; }
};

// Growth at an even pace that lasts into the last fifth of the series. Warm-up levels off, and a
// sawtooth comes back to where it has been, so neither is such.
std::optional<SteadyGrowth> steady_growth(const Case& run, SubjectId subject, Metric metric,
                                          Nanos shortest);

// By how soon the limit would be reached.
Severity urgency(double seconds_left);

}  // namespace rv::findings
