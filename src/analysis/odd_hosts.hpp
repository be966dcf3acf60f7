#pragma once

#include <string>
#include <vector>

#include "analysis/summary.hpp"

namespace rv {

struct ShortRecording {
  std::string host;
  double end_seconds = 0;
};

// The hosts on which a recording stops, with no ending, before the job's others do. Earliest first.
std::vector<ShortRecording> hosts_that_stop_short(const Summary& summary);

// Those, then the hosts of odd ranks, then others that findings single out.
std::vector<std::string> odd_hosts(const Summary& summary);

}  // namespace rv
