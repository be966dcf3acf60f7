#pragma once

#include <string>
#include <vector>

#include "model/checks.hpp"

namespace rv {

// The screen of `runvitals doctor`.
std::string checks_as_text(const std::vector<Check>& checks);

}  // namespace rv
