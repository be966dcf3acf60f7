#pragma once

#include <string>

#include "analysis/summary.hpp"

namespace rv {

// One screen, for people. Programs should read the JSON.
std::string summary_as_text(const Summary& summary);

// "exit code 1" or "SIGKILL"; empty where it is not known.
std::string show_exit(const Exit& exit);

}  // namespace rv
