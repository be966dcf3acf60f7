#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "model/time.hpp"

namespace rv {

// The rate of a counter over about the last 100 ms or more. CPU clocks move in steps of a scheduler
// tick, so a shorter window would show spikes that never happened.
class RateWindow {
 public:
  // Returns the rate per second. Empty until the readings span enough time.
  std::optional<double> update(Nanos now, double counter) {
    constexpr Nanos kWindow = 95 * kMillisecond;
    while (readings_.size() > 1 && now - readings_[1].first >= kWindow) {
      readings_.erase(readings_.begin());
    }
    readings_.emplace_back(now, counter);
    const auto [then, before] = readings_.front();
    if (now - then < kWindow) return std::nullopt;
    return (counter - before) / to_seconds(now - then);
  }

 private:
  std::vector<std::pair<Nanos, double>> readings_;
};

}  // namespace rv
