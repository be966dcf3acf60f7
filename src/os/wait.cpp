#include "os/wait.hpp"

#include <algorithm>
#include <cerrno>

#include "os/clock.hpp"

namespace rv {

void poll_until(std::span<pollfd> descriptors, Nanos deadline) {
  timespec timeout{};
  do {
    timeout = to_timespec(std::max<Nanos>(deadline - monotonic_now(), 0));
  } while (ppoll(descriptors.data(), descriptors.size(), deadline == kForever ? nullptr : &timeout,
                 nullptr) < 0 &&
           errno == EINTR);
}

}  // namespace rv
