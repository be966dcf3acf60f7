#pragma once

#include <vector>

#include "model/run.hpp"
#include "recorder/options.hpp"
#include "store/segment_files.hpp"

namespace rv {

// For a job that this process started, in its own folder and environment.
RunHeader header_for_command(const std::vector<std::string>& command, Nanos began, Nanos interval);
RunHeader header_for_process(int pid, Nanos began, Nanos interval);

// Where to record, best first.
std::vector<RunLocation> run_locations(const RunHeader& header, const std::string& output);

}  // namespace rv
