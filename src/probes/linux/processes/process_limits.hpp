#pragma once

#include <optional>

namespace rv {

// What a process may have at most. A field is empty if there is no limit, or it is unknown.
struct ProcessLimits {
  std::optional<double> descriptors;
  std::optional<double> threads;
  std::optional<double> mappings;
  std::optional<double> address_space_bytes;

  bool operator==(const ProcessLimits&) const = default;
};

// Updates the soft limits of `ulimit`. One that cannot be read stays as it was.
void read_own_limits(int pid, bool is_root_user, ProcessLimits& limits);

// The limits that the kernel puts on every process.
ProcessLimits read_kernel_limits();

}  // namespace rv
