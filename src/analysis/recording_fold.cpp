#include "analysis/recording_fold.hpp"

#include <algorithm>

namespace rv {

void RecordingFold::event(const Event& event) {
  constexpr std::size_t kMostKept = 1000;
  if (event.kind != EventKind::Notice) {
    if (events_.size() < kMostKept) events_.push_back(event);
  } else if (notices_.size() < kMostKept && std::ranges::count(notices_, event.text) == 0) {
    notices_.push_back(event.text);
  }
}

}  // namespace rv
