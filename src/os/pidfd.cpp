#include "os/pidfd.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace rv {
namespace {

// The build machine's headers may be older than the kernel, so these are declared here.
constexpr long kPidfdOpen = 434;
constexpr std::uint64_t kInfoHasExit = 1U << 3;

struct PidfdInfo {
  std::uint64_t mask;
  std::uint64_t cgroup;
  std::array<std::uint32_t, 11> ids;
  std::int32_t wait_status;
};
static_assert(sizeof(PidfdInfo) == 64);

}  // namespace

Fd open_pidfd(int pid) {
  return Fd(static_cast<int>(syscall(kPidfdOpen, pid, 0)));
}

std::optional<int> reaped_wait_status(const Fd& pidfd) {
  PidfdInfo info{.mask = kInfoHasExit};
  if (ioctl(pidfd.get(), _IOWR(0xFF, 11, PidfdInfo), &info) != 0) return std::nullopt;
  return (info.mask & kInfoHasExit) != 0 ? std::optional(info.wait_status) : std::nullopt;
}

}  // namespace rv
