#pragma once

#include "analysis/run_profile.hpp"
#include "outputs/output_file.hpp"

namespace rv {

// A line for each stack: "process;thread;function (file:line);... microseconds".
void write_folded(const RunProfile& profile, OutputFile& out);

}  // namespace rv
