#pragma once

#include <string>
#include <string_view>

#include "analysis/summary.hpp"

namespace rv::report {

// Users' text with its control characters made visible, cut so that no name can swell the file.
std::string shown(std::string_view text, std::size_t width = 200);

// Such as "trainer, rank 0 (pid 71)".
std::string process_label(const Summary& summary, std::size_t recording, int pid);

// "GPU0", or "node3 GPU0" in a run with several hosts.
std::string gpu_label(const Summary& summary, const GpuSummary& gpu);

}  // namespace rv::report
