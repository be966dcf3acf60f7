#include "analysis/recording_fold.hpp"

#include <algorithm>

namespace rv {

void RecordingFold::rollup(const Rollup& rollup) {
  total_.merge(rollup);
  history_.rollup(rollup);
}

void RecordingFold::describe(const Subject& subject) {
  total_.describe(subject);
  history_.describe(subject);
}

void RecordingFold::sample(const Sample& sample) {
  total_.sample(sample);
  history_.sample(sample);
}

void RecordingFold::stacks(const StackRound& round) {
  total_.stacks(round);
  history_.stacks(round);
}

void RecordingFold::event(const Event& event) {
  constexpr std::size_t kMostKept = 1000;
  if (event.kind != EventKind::Notice) {
    if (events_.size() < kMostKept) events_.push_back(event);
  } else if (notices_.size() < kMostKept && std::ranges::count(notices_, event.text) == 0) {
    notices_.push_back(event.text);
  }
}

}  // namespace rv
