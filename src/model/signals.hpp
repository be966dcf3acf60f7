#pragma once

#include <string>

namespace rv {

// Returns a name such as "SIGKILL", or "signal 40" for a signal with no name.
std::string signal_name(int signal);

}  // namespace rv
