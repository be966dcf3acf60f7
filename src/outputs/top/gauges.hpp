#pragma once

#include "analysis/live/live_run.hpp"
#include "outputs/top/line.hpp"

namespace rv::top {

// The stretch that the sparklines show.
Window drawn_stretch(const LiveHost& host);

// Steps, CPU, memory, storage and GPUs: as they are now, or once the run is over, as they were.
Lines gauge_lines(const LiveHost& host, const Summary& summary, const Look& look);

}  // namespace rv::top
