#pragma once

#include <array>

#include "model/time.hpp"
#include "os/file.hpp"

namespace rv {

// Descriptors that are waited for again and again. The kernel keeps them between waits, which
// makes a timed wake-up cheaper than with wait_readable().
class WaitSet {
 public:
  static constexpr std::size_t kSize = 3;

  // Negative descriptors are ignored. The others must stay open.
  explicit WaitSet(const std::array<int, kSize>& descriptors);

  // Says which are readable or closed. Returns early, with none, if a signal interrupts it.
  std::array<bool, kSize> wait(Nanos deadline);

 private:
  std::array<int, kSize> descriptors_;
  Fd epoll_;  // Closed where the kernel cannot do this.
};

}  // namespace rv
