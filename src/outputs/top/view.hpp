#pragma once

#include "analysis/live/live_run.hpp"

namespace rv::top {

// Keeps the screen current until the user quits. With no screen, prints the view once.
// Throws Error.
void show(LiveRun& run);

}  // namespace rv::top
