#pragma once

#include <string>

namespace rv {

// "SIGKILL", or "signal 40" for one with no name.
std::string signal_name(int signal);

}  // namespace rv
