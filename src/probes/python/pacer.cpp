#include "probes/python/pacer.hpp"

#include <algorithm>
#include <cmath>

namespace rv::python {
namespace {

constexpr double kFirstRate = 100;
constexpr double kLowestRate = 2;
constexpr Nanos kYouth = 5 * kSecond;

// Shares of one core. With the resource samples, the first stays under 1%. A job whose rounds are
// tiny has one or two processes, so its resource samples leave more.
constexpr double kFirstBudget = 0.005;
constexpr double kFirstBudgetOfTinyJob = 0.008;
constexpr Nanos kTinyRound = 130 * kMicrosecond;
// It outlasts the imports of a typical job.
constexpr Nanos kTimeAtFirstBudget = 10 * kSecond;
constexpr double kLastingBudget = 0.002;
constexpr double kBudgetAtFixedRate = 0.25;

// The sleep and the wake-up around a round, which a round cannot measure.
constexpr Nanos kWakeUpCost = 30 * kMicrosecond;
constexpr Nanos kLongestInterval = 1000 * kSecond;

// The cost is averaged over many rounds. If one round's cost chose the next interval, costly
// stacks would be sampled differently from cheap ones.
constexpr int kRoundsAveraged = 32;

constexpr Nanos kCheapRound = 150 * kMicrosecond;
constexpr int kCheapRoundsPerTiming = 8;

}  // namespace

bool Pacer::wants_cost() const {
  return rounds_ < kRoundsAveraged || mean_cost_ > kCheapRound ||
         rounds_ % kCheapRoundsPerTiming == 0;
}

void Pacer::add_cost(Nanos cpu_time_of_round) {
  mean_cost_ += (cpu_time_of_round + kWakeUpCost - mean_cost_) / kRoundsAveraged;
}

Nanos Pacer::mean_interval(Nanos age) const {
  const double youth = static_cast<double>(kYouth) / std::max(age, kYouth);
  const double rate = rate_hz_.value_or(std::max(kFirstRate * std::sqrt(youth), kLowestRate));
  const double first = mean_cost_ < kTinyRound ? kFirstBudgetOfTinyJob : kFirstBudget;
  const double fading = first * kTimeAtFirstBudget / std::max(age, kTimeAtFirstBudget);
  const double budget = rate_hz_ ? kBudgetAtFixedRate : std::max(fading, kLastingBudget);
  return static_cast<Nanos>(
      std::min<double>(std::max(kSecond / rate, mean_cost_ / budget), kLongestInterval));
}

bool Pacer::is_held_back(Nanos age) const {
  return mean_interval(age) > kSecond / (rate_hz_ ? *rate_hz_ / 2 : kLowestRate);
}

Nanos Pacer::next_interval(Nanos age) {
  ++rounds_;
  random_ = random_ * 6364136223846793005ULL + 1442695040888963407ULL;
  const double fraction = static_cast<double>(random_ >> 32) * 0x1p-32;
  return static_cast<Nanos>(mean_interval(age) * (0.5 + fraction));
}

}  // namespace rv::python
