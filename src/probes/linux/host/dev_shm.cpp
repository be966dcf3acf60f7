#include "probes/linux/host/dev_shm.hpp"

#include <sys/stat.h>
#include <sys/statfs.h>

namespace rv {

std::optional<DevShmSpace> DevShm::read(int pid) {
  std::string path = root_ + "/proc/" + std::to_string(pid) + "/root/dev/shm";
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) {
    device_ = status.st_dev;
  } else {
    path = root_ + "/dev/shm";
    if (stat(path.c_str(), &status) != 0) return std::nullopt;
    if (device_ && *device_ != status.st_dev) return std::nullopt;
  }

  // A tmpfs with no size limit reports no blocks at all, used or free.
  struct statfs space{};
  if (statfs(path.c_str(), &space) != 0 || space.f_blocks == 0) return std::nullopt;
  const auto block = static_cast<double>(space.f_bsize);
  return DevShmSpace{.used = static_cast<double>(space.f_blocks - space.f_bfree) * block,
                     .total = static_cast<double>(space.f_blocks) * block};
}

}  // namespace rv
