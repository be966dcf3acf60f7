#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "model/time.hpp"

namespace rv {

// How many times more often a figure is read while it is near its limit.
inline constexpr int kUrgentSpeedUp = 10;

// Remembers when something was last done, so that it can be done less often than every tick.
class PeriodTimer {
 public:
  // A short period allows 5% of jitter. A tick that comes a little early would otherwise delay the
  // work by a whole tick.
  bool due(Nanos now, Nanos period) const {
    return !last_ || is_due_again(now, *last_, period % kSecond == 0 ? period : period * 19 / 20);
  }

  // Whether enough time has passed to compute a rate. The kernel counts CPU time in steps of up to
  // 10 ms, so a rate over a shorter time is noise.
  bool gives_rates(Nanos now, Nanos period) const {
    return due(now, std::min(period, 100 * kMillisecond));
  }

  // Returns the time since the last mark, and 0 for the first.
  Nanos mark(Nanos now) { return now - std::exchange(last_, now).value_or(now); }

 private:
  std::optional<Nanos> last_;
};

// How much a counter grew between two readings. Empty if either is missing or it ran backwards.
class CounterStep {
 public:
  std::optional<double> to(std::optional<double> value) {
    const auto previous = std::exchange(last_, value);
    if (!previous || !value || *value < *previous) return std::nullopt;
    return *value - *previous;
  }

 private:
  std::optional<double> last_;
};

// How much a counter has grown since its first reading. The total never falls, and missing readings
// lose no growth.
class CounterGrowth {
 public:
  // Returns the growth since the last reading.
  double add(std::optional<double> value) {
    if (!value) return 0;
    const double step = step_.to(value).value_or(0);
    total_ = total_.value_or(0) + step;
    return step;
  }

  std::optional<double> total() const { return total_; }

 private:
  CounterStep step_;
  std::optional<double> total_;
};

inline std::optional<double> per_second(std::optional<double> step, Nanos span) {
  if (!step || span <= 0) return std::nullopt;
  return *step / to_seconds(span);
}

inline std::optional<double> percent_of(std::optional<double> part, std::optional<double> whole) {
  if (!part || !whole || *whole <= 0) return std::nullopt;
  return std::clamp(100 * *part / *whole, 0.0, 100.0);
}

}  // namespace rv
