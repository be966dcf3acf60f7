#pragma once

#include <string>

namespace rv {

// One line of `runvitals doctor`, which says whether something can be measured on this machine.
struct Check {
  enum class Verdict {
    Works,
    Limited,
    Unavailable,
    Absent,  // There is nothing to measure, as on a machine with no GPU.
  };

  std::string topic;
  Verdict verdict = Verdict::Works;
  std::string detail;
  std::string remedy;
};

}  // namespace rv
