#include "analysis/compare/noise.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace rv {
namespace {

Series batches_of(std::initializer_list<double> values) {
  Series batches;
  for (const double value : values) batches.append({{value, 1}});
  return batches;
}

// Samples around 0 that each keep 90% of the last. Taken as independent, they would give an
// interval that misses 0 in more than half of all runs.
Series correlated_batches(std::mt19937& random) {
  constexpr int kSamplesInBatch = 60;
  std::normal_distribution<double> shock;
  Series batches;
  double level = shock(random) / std::sqrt(1 - 0.9 * 0.9);
  while (batches.points().size() < kMostBatches) {
    double mean = 0;
    for (int i = 0; i < kSamplesInBatch; ++i) {
      level = 0.9 * level + shock(random);
      mean += level / kSamplesInBatch;
    }
    batches.append({{mean, 1}});
  }
  return batches;
}

TEST(Noise, CoversTheTrueMeanOfCorrelatedSamplesWithoutBeingMuchWider) {
  constexpr int kRuns = 1000;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  int missed = 0;
  int missed_by_half = 0;
  for (int run = 0; run < kRuns; ++run) {
    const auto batches = correlated_batches(random);
    const double error = std::abs(mean_of(batches)) / noise_of_mean(batches).value();
    missed += error > 1 ? 1 : 0;
    missed_by_half += error > 0.5 ? 1 : 0;
  }
  RecordProperty("missed", missed);
  EXPECT_LE(missed, kRuns * 3 / 100);
  EXPECT_GE(missed_by_half, kRuns / 10);
}

TEST(Noise, AStageIsNotNoiseButOneStallIs) {
  const auto start_up = batches_of({0, 0, 1, 0, 40, 90, 91, 90, 89, 90, 91, 90, 89, 90, 91, 90});
  EXPECT_LT(noise_of_mean(start_up).value(), 5);
  const auto stall = batches_of({5, 5, 5, 5, 5, 5, 5, 85, 5, 5, 5, 5, 5, 5, 5, 5});
  EXPECT_GT(noise_of_mean(stall).value(), mean_of(stall) - 5);
}

TEST(Noise, APeakIsUnsureByItsJitterAndNotByItsGrowth) {
  EXPECT_EQ(noise_of_peak(batches_of({10, 20, 30, 40, 50, 60, 70, 80})), 0);
  EXPECT_GT(noise_of_peak(batches_of({50, 80, 55, 75, 45, 70, 60, 80})), 20);
}

TEST(Noise, IsUnknownWithTooFewBatchesThatWereMeasured) {
  auto batches = batches_of({1, 2, 1, 2, 1});
  EXPECT_TRUE(noise_of_mean(batches));
  batches[2].weight = 0;
  EXPECT_FALSE(noise_of_mean(batches));
  EXPECT_FALSE(noise_of_peak(batches));
}

}  // namespace
}  // namespace rv
