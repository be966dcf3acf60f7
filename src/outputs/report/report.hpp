#pragma once

#include <string>

#include "analysis/read/run.hpp"

namespace rv {

// One HTML page that needs nothing else. docs/report.md describes it. Throws Error.
std::string report_as_html(const Run& run);

}  // namespace rv
