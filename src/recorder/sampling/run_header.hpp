#pragma once

#include <vector>

#include "model/run.hpp"
#include "recorder/options.hpp"
#include "store/segment_files.hpp"

namespace rv {

// For a job that this process started, in its own folder and environment.
RunHeader header_for_command(const std::vector<std::string>& command, Nanos began, Nanos interval);
// `has_own_variables` takes the environment from this process rather than from that one.
RunHeader header_for_process(int pid, Nanos began, Nanos interval, bool has_own_variables = false);

// Where to record, best first.
std::vector<RunLocation> run_locations(const RunHeader& header, const std::string& output);

}  // namespace rv
