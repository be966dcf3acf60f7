#pragma once

#include <algorithm>
#include <optional>

#include "model/time.hpp"

namespace rv::gpu {

// When one driver call on one device is next due. Calls hold a lock that the job's own driver
// calls need, so the more one costs, the more rarely it is made.
class Pace {
 public:
  // `thrift` is how many times its cost must pass between two calls.
  bool due(Nanos now, Nanos period, Nanos thrift) const {
    if (!last_) return true;
    // The lesser of two costs, because one may only show that we were preempted.
    const Nanos earned = std::min(std::min(cost_, earlier_cost_) * thrift, kLongestBackOff);
    return now - *last_ >= std::max(period, earned);
  }

  void made(Nanos now, Nanos cost) {
    last_ = now;
    earlier_cost_ = cost_;
    cost_ = cost;
  }

 private:
  static constexpr Nanos kLongestBackOff = 30 * kSecond;

  std::optional<Nanos> last_;
  Nanos cost_ = 0;
  Nanos earlier_cost_ = 0;
};

}  // namespace rv::gpu
