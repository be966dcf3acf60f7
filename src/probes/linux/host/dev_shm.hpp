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

// Measures the /dev/shm that a process sees, which in a container differs from the recorder's. It
// is opened by path each time, because an open descriptor would keep the mount and its memory
// alive.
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
