#pragma once

#include <string>

#include "analysis/summary.hpp"

namespace rv {

// One screen, for people. Programs should read the JSON.
std::string summary_as_text(const Summary& summary);

// Such as "Ended with exit code 0 after 12.0 s on node7."
std::string show_outcome(const Summary& summary);

// One OOM kill is counted by the victim's cgroup, by its ancestors and by the host.
std::vector<EventSummary> without_repeated_kills(const std::vector<EventSummary>& events);

// "exit code 1" or "SIGKILL"; empty where it is not known.
std::string show_exit(const Exit& exit);

}  // namespace rv
