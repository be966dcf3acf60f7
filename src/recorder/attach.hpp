#pragma once

#include "recorder/options.hpp"

namespace rv {

// Throws Error, saying what is wrong with that pid.
void require_living_process(int pid);

// Records a running process and its descendants until they end, the duration passes or this process
// is interrupted. Returns whether a whole recording was made. Throws Error.
bool attach(int pid, const RecorderOptions& options, const FollowerMain& follow);

}  // namespace rv
