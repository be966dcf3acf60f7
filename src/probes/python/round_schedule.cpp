#include "probes/python/round_schedule.hpp"

#include <algorithm>
#include <cmath>

namespace rv::python {
namespace {

constexpr double kFirstRate = 100;
constexpr double kLowestRate = 2;
constexpr double kLowestRateAsleep = 1;
constexpr Nanos kTimeAtFirstRate = 5 * kSecond;

// The budgets are shares of one core. The first keeps the total under 1%, resource samples
// included. Those cost more with each process, so stacks get less.
constexpr double kFirstBudgetOfTinyJob = 0.0075;
constexpr double kFirstBudgetOfSmallJob = 0.006;
constexpr double kFirstBudget = 0.0045;
constexpr std::size_t kProcessesOfTinyJob = 2;
constexpr std::size_t kProcessesOfSmallJob = 16;
// The first budget outlasts a typical job's imports by enough to measure its training.
constexpr Nanos kTimeAtFirstBudget = 30 * kSecond;
constexpr double kLastingBudget = 0.002;
constexpr double kBudgetAtFixedRate = 0.25;
// The leads get the larger share only if the other threads can still be read at the lowest rate.
constexpr double kLeastShareOfLeads = 1.0 / 2;
constexpr double kMostShareOfLeads = 2.0 / 3;

// While nothing moves, the interval is the length of the pause over this. So the pause's end is
// misplaced by under 2% of its length, on average.
constexpr double kRoundsPerPause = 32;

// The cost of going to sleep and waking up, which a round cannot measure itself.
constexpr Nanos kWakeUpCost = 30 * kMicrosecond;
constexpr Nanos kLongestInterval = 1000 * kSecond;

// The cost is averaged over many rounds. If one round's cost chose the next interval, costly
// stacks would be sampled differently from cheap ones. Costly rounds are far apart, so fewer of
// them are averaged, or the budget would be met only after minutes.
constexpr int kMostRoundsAveraged = 32;
constexpr int kFewestRoundsAveraged = 4;
constexpr Nanos kCostAveraged = 8 * kMillisecond;

constexpr Nanos kCheapRound = 150 * kMicrosecond;
constexpr int kCheapRoundsPerTiming = 8;
constexpr int kRoundsPerTimingAtFixedRate = 32;

double rate_after_pause(Nanos pause) {
  return kRoundsPerPause * kSecond / std::max<Nanos>(pause, 1);
}

}  // namespace

bool RoundSchedule::wants_cost(RoundKind kind) const {
  const Cost& cost = kind == RoundKind::AllThreads ? full_ : leads_;
  const bool is_near_budget =
      rate_hz_ ? *rate_hz_ * cost.mean > kBudgetAtFixedRate * kSecond / 4 : cost.mean > kCheapRound;
  return cost.rounds < kMostRoundsAveraged || is_near_budget ||
         cost.rounds % (rate_hz_ ? kRoundsPerTimingAtFixedRate : kCheapRoundsPerTiming) == 0;
}

void RoundSchedule::add_cost(RoundKind kind, Nanos cpu_time_of_round) {
  double& mean = (kind == RoundKind::AllThreads ? full_ : leads_).mean;
  const double weight =
      std::clamp(mean / kCostAveraged, 1.0 / kMostRoundsAveraged, 1.0 / kFewestRoundsAveraged);
  mean += weight * (cpu_time_of_round + kWakeUpCost - mean);
}

double RoundSchedule::budget(Nanos age) const {
  if (rate_hz_) return kBudgetAtFixedRate;
  const double first = processes_ <= kProcessesOfTinyJob    ? kFirstBudgetOfTinyJob
                       : processes_ <= kProcessesOfSmallJob ? kFirstBudgetOfSmallJob
                                                            : kFirstBudget;
  return std::max(first * kTimeAtFirstBudget / std::max(age, kTimeAtFirstBudget), kLastingBudget);
}

RoundSchedule::Rates RoundSchedule::rates_when_awake(Nanos age) const {
  const double age_factor = static_cast<double>(kTimeAtFirstRate) / std::max(age, kTimeAtFirstRate);
  const double wanted =
      rate_hz_.value_or(std::max(kFirstRate * std::sqrt(age_factor), kLowestRate));
  const double cpu_time = budget(age) * kSecond;
  const double if_all_full = std::min(wanted, cpu_time / std::max(full_.mean, 1.0));
  if (rate_hz_ || all_lead_) return {if_all_full, if_all_full};

  const double share =
      std::clamp(1 - kLowestRate * full_.mean / cpu_time, kLeastShareOfLeads, kMostShareOfLeads);
  const double rounds =
      std::min({wanted, share * cpu_time / std::max<double>(leads_.mean, kWakeUpCost),
                rate_after_pause(age - last_move_of_lead_)});
  if (rounds <= if_all_full) return {if_all_full, if_all_full};
  return {rounds, (cpu_time - rounds * leads_.mean) / (full_.mean - leads_.mean)};
}

RoundSchedule::Rates RoundSchedule::rates(Nanos age) const {
  const Rates awake = rates_when_awake(age);
  if (rate_hz_) return awake;
  const double most = std::max(rate_after_pause(age - last_activity_), kLowestRateAsleep);
  return {std::min(awake.rounds, most), std::min(awake.full_rounds, most)};
}

bool RoundSchedule::is_held_back(Nanos age) const {
  return rates_when_awake(age).rounds < (rate_hz_ ? *rate_hz_ / 2 : kLowestRate);
}

RoundSchedule::Round RoundSchedule::next_round(Nanos age) {
  const auto [rounds, full_rounds] = rates(age);
  full_rounds_owed_ += full_rounds / rounds;
  const bool is_full = full_rounds_owed_ >= 1;
  if (is_full) full_rounds_owed_ -= 1;
  ++(is_full ? full_ : leads_).rounds;
  // Rounds of the leads alone may have become cheaper, which only trying one can show.
  if (full_rounds == rounds) leads_.mean -= leads_.mean / kMostRoundsAveraged;

  random_ = random_ * 6364136223846793005ULL + 1442695040888963407ULL;
  const double fraction = static_cast<double>(random_ >> 32) * 0x1p-32;
  const double mean_interval = std::min<double>(kSecond / rounds, kLongestInterval);
  return {static_cast<Nanos>(mean_interval * (0.5 + fraction)),
          is_full ? RoundKind::AllThreads : RoundKind::LeadThreads};
}

}  // namespace rv::python
