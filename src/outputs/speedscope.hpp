#pragma once

#include "analysis/run_profile.hpp"
#include "outputs/output_file.hpp"

namespace rv {

// speedscope's own format, with a profile for each thread. It opens at the busiest.
void write_speedscope(const RunProfile& profile, OutputFile& out);

}  // namespace rv
