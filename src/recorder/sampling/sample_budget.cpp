#include "recorder/sampling/sample_budget.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace rv {
namespace {

// The possible intervals, as multiples of the shortest. They stop at 40, because readers take more
// than 5 s between samples for a gap in the recording.
constexpr std::array kStrides{1, 2, 5, 10, 20, 40};
// Unused CPU time is saved up to this limit, which covers a burst such as the start of a job's
// workers.
constexpr Nanos kMostSaved = 300 * kMillisecond;
constexpr int kSamplesAveraged = 8;

Nanos earned_in(Nanos time) {
  return time / 100 * SampleBudget::kPercentOfCore;
}

}  // namespace

SampleBudget::SampleBudget(Nanos shortest_interval, Nanos now)
    : shortest_interval_(shortest_interval), last_sample_(now), saved_(kMostSaved) {}

Nanos SampleBudget::interval_at(std::size_t level) const {
  return shortest_interval_ * kStrides.at(level);
}

Nanos SampleBudget::next_interval(Nanos now) {
  const Nanos cost = std::exchange(spent_, 0);
  const Nanos earned = earned_in(now - std::exchange(last_sample_, now));
  saved_ = std::clamp<Nanos>(saved_ + earned - cost, 0, kMostSaved);
  mean_cost_ += (cost - mean_cost_) / kSamplesAveraged;

  if (saved_ == 0) {
    while (level_ + 1 < kStrides.size() && mean_cost_ > earned_in(interval_at(level_))) ++level_;
  } else if (level_ > 0 && mean_cost_ < earned_in(interval_at(level_ - 1)) * 3 / 4) {
    // The margin keeps a job near the limit from switching between two intervals all the time.
    --level_;
  }
  return interval_at(level_);
}

}  // namespace rv
