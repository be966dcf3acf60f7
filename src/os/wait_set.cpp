#include "os/wait_set.hpp"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "os/clock.hpp"
#include "os/wait.hpp"

namespace rv {
namespace {

// epoll_pwait2 came in Linux 5.11, and has this number on every architecture. Older headers lack
// it.
constexpr long kEpollPwait2 = 441;

}  // namespace

WaitSet::WaitSet(const std::array<int, kSize>& descriptors)
    : descriptors_(descriptors), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  for (std::uint32_t i = 0; i < kSize && epoll_; ++i) {
    epoll_event event{.events = EPOLLIN, .data = {.u32 = i}};
    const int descriptor = descriptors.at(i);
    if (descriptor >= 0 && epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event) != 0) {
      epoll_.close();
    }
  }
}

std::array<bool, WaitSet::kSize> WaitSet::wait(Nanos deadline) {
  if (!epoll_) return wait_readable(descriptors_, deadline);
  std::array<epoll_event, kSize> events{};
  const timespec timeout = to_timespec(std::max<Nanos>(deadline - monotonic_now(), 0));
  const long count =
      syscall(kEpollPwait2, epoll_.get(), events.data(), kSize, &timeout, nullptr, std::size_t{0});
  if (count < 0 && errno != EINTR) epoll_.close();
  std::array<bool, kSize> readable{};
  for (long i = 0; i < count; ++i) readable.at(events.at(i).data.u32) = true;
  return readable;
}

}  // namespace rv
