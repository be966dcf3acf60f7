#pragma once

#include <array>

#include "model/time.hpp"
#include "os/file.hpp"

namespace rv {

// A set of descriptors that is waited on repeatedly. The kernel keeps the set between waits, which
// makes each wake-up cheaper than with wait_readable().
class WaitSet {
 public:
  static constexpr std::size_t kSize = 3;

  // Negative descriptors are ignored. The others must stay open.
  explicit WaitSet(const std::array<int, kSize>& descriptors);

  // Returns which descriptors are readable or closed. A signal ends the wait early, with none set.
  std::array<bool, kSize> wait(Nanos deadline);

 private:
  std::array<int, kSize> descriptors_;
  Fd epoll_;  // Closed if the kernel lacks epoll_pwait2.
};

}  // namespace rv
