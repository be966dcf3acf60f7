#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/launch.hpp"

namespace rv {

// A power reading above this is rejected as impossible.
inline constexpr double kMostWatts = 10'000;

// A GPU, or one slice of a GPU that is divided with MIG.
struct GpuDevice {
  struct Slice {
    int index = 0;
    unsigned gpu_instance = 0;
    unsigned compute_instance = 0;
  };

  int index = 0;  // As nvidia-smi shows it. A slice has its parent GPU's index.
  std::string uuid;
  std::string name;
  std::string board_uuid;  // The physical GPU's UUID, which for a slice is its parent's.
  std::optional<Slice> slice;
};

// A process that has a context on a device.
struct GpuClient {
  int pid = 0;  // In some containers, this is the pid on the host.
  bool computes = false;
  bool draws = false;
  bool through_mps = false;
  std::optional<std::uint64_t> memory_bytes;
};

}  // namespace rv
