#pragma once

#include "outputs/top/line.hpp"
#include "outputs/top/task_group.hpp"

namespace rv::top {

// A row for each of a few ranks. Of many: their median, the odd ones, and where they all are now.
Lines rank_lines(const LiveRun& run, const TaskGroup& job, const Look& look);

}  // namespace rv::top
