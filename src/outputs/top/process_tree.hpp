#pragma once

#include "analysis/live/live_run.hpp"
#include "outputs/top/line.hpp"

namespace rv::top {

// The living processes, each with its current function; once the run is over, all, with their
// exits.
Lines process_lines(const std::vector<const LiveRecording*>& tasks, const Look& look);

}  // namespace rv::top
