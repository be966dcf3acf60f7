#pragma once

#include <poll.h>

#include <array>
#include <span>

#include "model/time.hpp"
#include "os/file.hpp"

namespace rv {

// Returns at the deadline, on the monotonic clock, or as soon as a descriptor has an event.
void poll_until(std::span<pollfd> descriptors, Nanos deadline);

// Returns which descriptors are readable or closed. Negative descriptors are ignored.
template <std::size_t kCount>
std::array<bool, kCount> wait_readable(const std::array<int, kCount>& descriptors, Nanos deadline) {
  std::array<pollfd, kCount> polled{};
  for (std::size_t i = 0; i < kCount; ++i) polled[i] = {.fd = descriptors[i], .events = POLLIN};
  poll_until(polled, deadline);
  std::array<bool, kCount> readable{};
  for (std::size_t i = 0; i < kCount; ++i) readable[i] = polled[i].revents != 0;
  return readable;
}

inline bool wait_readable(const Fd& descriptor, Nanos deadline) {
  return wait_readable(std::array{descriptor.get()}, deadline)[0];
}

}  // namespace rv
