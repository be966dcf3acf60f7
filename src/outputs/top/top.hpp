#pragma once

#include "analysis/pipeline/live_run.hpp"
#include "outputs/top/line.hpp"
#include "outputs/top/task_group.hpp"

namespace rv::top {

// Keeps the screen current until the user quits. With no screen, prints the view once.
// Throws Error.
void show(LiveRun& run);

// All that there is to show, however many rows the terminal has.
struct Page {
  Line title;
  Lines body;
  std::string caption;
};

Page lay_out(const LiveRun& run, const Screen& screen);

// The larger sections follow. Each has a file of its own.

// Shows steps, CPU, memory, storage and GPUs as they are now, or over the whole of an ended run.
// The GPUs of several hosts are taken together.
Lines gauge_lines(const TaskGroup& group, const Summary& summary, const Screen& screen);

// Gives each rank a row, or with many ranks their median and the odd ones. It ends with the lines
// of code that the ranks are at.
Lines rank_lines(const LiveRun& run, const TaskGroup& job, const Screen& screen);

// Lists the living processes with their current functions. Once the run is over, it lists all
// processes with their exits.
Lines process_lines(const std::vector<const LiveRecording*>& tasks, const Screen& screen);

}  // namespace rv::top
