#pragma once

#include "analysis/run_profile.hpp"
#include "outputs/output_file.hpp"

namespace rv {

// A gzipped profile.proto message, whose samples are labelled with their process and thread.
void write_pprof(const RunProfile& profile, OutputFile& out);

}  // namespace rv
