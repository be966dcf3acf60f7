#pragma once

#include <string>

namespace rv {

// The catalogue as Markdown: docs/metrics.md.
std::string metric_reference();

}  // namespace rv
