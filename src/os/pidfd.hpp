#pragma once

#include <optional>

#include "os/file.hpp"

namespace rv {

// Returns a descriptor that becomes readable when the process exits. It is invalid on kernels
// before 5.3.
Fd open_pidfd(int pid);

// The wait status of a process that its parent has already reaped. Needs Linux 6.15.
std::optional<int> reaped_wait_status(const Fd& pidfd);

}  // namespace rv
