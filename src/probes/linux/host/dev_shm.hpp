#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <utility>

namespace rv {

struct DevShmSpace {
  double used = 0;
  double total = 0;
};

// The /dev/shm that a process sees, which in a container is not the recorder's. It is reached by
// path each time: a descriptor would keep the mount, and the memory in it, from going away.
class DevShm {
 public:
  explicit DevShm(std::string root) : root_(std::move(root)) {}

  // Once the process is gone there is a reading only if its /dev/shm was also the recorder's.
  std::optional<DevShmSpace> read(int pid);

 private:
  std::string root_;
  std::optional<dev_t> device_;
};

}  // namespace rv
