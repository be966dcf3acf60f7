#pragma once

#include "recorder/options.hpp"

namespace rv {

// Throws an Error that says what is wrong, unless `pid` is a running process.
void require_living_process(int pid);

// Records a running process and its descendants until they end, the duration passes or this process
// is interrupted. Returns whether a whole recording was made. Throws Error.
bool attach(int pid, const RecorderOptions& options, const FollowerMain& follow);

}  // namespace rv
