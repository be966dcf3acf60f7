#pragma once

#include "analysis/last_stacks.hpp"

namespace rv {

// The stacks of a process and its descendants, now. Warns of those that cannot be read, and throws
// Error if none can.
StackSnapshot read_live_stacks(int pid, const StackSelection& selection);

}  // namespace rv
