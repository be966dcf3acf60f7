#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace rv {

// A reading above this is nonsense.
inline constexpr double kMostWatts = 10'000;

using Environment = std::map<std::string, std::string>;

// A GPU, or one slice of a GPU that is divided with MIG.
struct GpuDevice {
  struct Slice {
    int index = 0;
    unsigned gpu_instance = 0;
    unsigned compute_instance = 0;
  };

  int index = 0;  // As nvidia-smi shows it; a slice has its parent's.
  std::string uuid;
  std::string name;
  std::string board_uuid;  // The parent's for a slice, else its own.
  std::optional<Slice> slice;
};

// A process that holds a device.
struct GpuClient {
  int pid = 0;  // In some containers, the host's number for it.
  bool computes = false;
  bool draws = false;
  bool through_mps = false;
  std::optional<std::uint64_t> memory_bytes;
};

}  // namespace rv
