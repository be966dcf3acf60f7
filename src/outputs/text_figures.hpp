#pragma once

#include <string>

#include "analysis/summary.hpp"

namespace rv {

// The summary's table of the job's, the GPUs' and the host's figures, against their limits.
std::string figures_as_text(const Summary& summary);

}  // namespace rv
