#pragma once

#include <vector>

#include "model/run.hpp"
#include "recorder/options.hpp"
#include "store/segment_files.hpp"

namespace rv {

// Makes the header for a job that this process started, with this process's folder and environment.
RunHeader header_for_command(const std::vector<std::string>& command, Nanos began, Nanos interval);
// Makes the header for a running process. With `has_own_variables`, the environment is taken from
// the calling process instead.
RunHeader header_for_process(int pid, Nanos began, Nanos interval, bool has_own_variables = false);

// Returns the directories to record in, in order of preference.
std::vector<RunLocation> run_locations(const RunHeader& header, const RecorderOptions& options);

}  // namespace rv
