#pragma once

#include "outputs/top/line.hpp"
#include "outputs/top/task_group.hpp"

namespace rv::top {

// Steps, CPU, memory, storage and GPUs: as they are now, or once the run is over, as they were.
// The GPUs of several hosts are taken together.
Lines gauge_lines(const TaskGroup& group, const Summary& summary, const Look& look);

}  // namespace rv::top
