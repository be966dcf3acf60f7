#pragma once

#include "analysis/live/live_run.hpp"
#include "outputs/top/line.hpp"

namespace rv::top {

// All that there is to show, however many rows the terminal has.
struct Page {
  Line title;
  Lines body;
  std::string caption;
};

Page lay_out(const LiveRun& run, const Look& look);

}  // namespace rv::top
