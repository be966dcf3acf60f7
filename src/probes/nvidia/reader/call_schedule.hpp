#pragma once

#include <algorithm>
#include <optional>

#include "model/time.hpp"

namespace rv::gpu {

// Decides when one driver call on one device is next due. Calls hold a lock that the job's own
// driver calls need, so the slower a call is, the less often it is made.
class CallSchedule {
 public:
  // At least `cost_multiple` times the call's duration must pass between two calls.
  bool due(Nanos now, Nanos period, Nanos cost_multiple) const {
    if (!last_) return true;
    // Use the lower of the last two costs, because one high cost may only mean that we were
    // preempted.
    const Nanos back_off =
        std::min(std::min(cost_, earlier_cost_) * cost_multiple, kLongestBackOff);
    return now - *last_ >= std::max(period, back_off);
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
