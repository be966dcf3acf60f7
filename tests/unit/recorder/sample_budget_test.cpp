#include "recorder/sampling/sample_budget.hpp"

#include <gtest/gtest.h>

namespace rv {
namespace {

constexpr Nanos kUsual = 100 * kMillisecond;

struct BudgetedRun {
  Nanos now = 0;
  Nanos interval = kUsual;
  SampleBudget budget{kUsual, now};

  // Returns the share of a core that sampling took.
  double go_on(Nanos length, Nanos cost_of_sample) {
    Nanos spent = 0;
    for (const Nanos end = now + length; now < end; now += interval) {
      budget.spend(cost_of_sample);
      spent += cost_of_sample;
      interval = budget.next_interval(now);
    }
    return static_cast<double>(spent) / length;
  }
};

TEST(SampleBudget, ABurstLeavesThePaceAlone) {
  BudgetedRun run;
  run.go_on(kSecond, 20 * kMillisecond);
  EXPECT_EQ(run.interval, kUsual);
  run.go_on(60 * kSecond, kMillisecond);
  EXPECT_EQ(run.interval, kUsual);
}

TEST(SampleBudget, CostlySamplesUseMuchOfTheBudgetAndNoMore) {
  for (const Nanos cost : {3 * kMillisecond, 11 * kMillisecond, 70 * kMillisecond}) {
    BudgetedRun run;
    const double share = run.go_on(600 * kSecond, cost);
    EXPECT_LT(share, 0.021) << cost;
    EXPECT_GT(share, 0.008) << cost;
  }
}

TEST(SampleBudget, ThePaceComesBackWhenTheJobShrinks) {
  BudgetedRun run;
  run.go_on(60 * kSecond, 500 * kMillisecond);
  EXPECT_EQ(run.interval, 4 * kSecond);
  run.go_on(180 * kSecond, 200 * kMicrosecond);
  EXPECT_EQ(run.interval, kUsual);
}

}  // namespace
}  // namespace rv
