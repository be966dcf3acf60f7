#include <gtest/gtest.h>

#include <algorithm>

#include "analysis/pipeline/summary.hpp"
#include "support/made_run.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

TEST(LeakRate, LeavesOutImportsThatRunIntoTheLeak) {
  constexpr double kLeak = 14 << 20;
  constexpr double kImports = 20 << 20;
  const test::ScratchFolder folder;
  test::MadeRun run(folder.path());
  for (int second = 0; second < 36; ++second) {
    const double bytes = kLeak * second + kImports * std::min(second, 4);
    run.tick(test::readings_of({{Metric::MemoryBytes, bytes}}), kSecond);
  }
  ASSERT_TRUE(run.finish());
  const auto found = summarize(open_run({.run = folder.path()})).findings;
  ASSERT_EQ(found.size(), 1);
  const auto* rate = found.front().evidence.find<double>("growth_bytes_per_second");
  ASSERT_NE(rate, nullptr);
  EXPECT_NEAR(*rate, kLeak, 0.03 * kLeak);
}

TEST(LeakRate, WhatComesAndGoesInEachStepIsNotCountedAsGrowth) {
  constexpr double kMib = 1 << 20;
  for (const double creep : {8 * kMib, 32 * kMib}) {
    const test::ScratchFolder folder;
    test::MadeRun run(folder.path());
    constexpr int kTicks = 300;
    for (int tick = 0; tick < kTicks; ++tick) {
      const double bytes = 400 * kMib + creep * tick / kTicks + tick % 2 * 30 * kMib;
      run.tick(test::readings_of({{Metric::MemoryBytes, bytes}}), kSecond / 10);
    }
    ASSERT_TRUE(run.finish());
    const auto found = summarize(open_run({.run = folder.path()})).findings;
    EXPECT_EQ(std::ranges::count(found, "memory-leak", &Finding::id), creep > 16 * kMib ? 1 : 0);
  }
}

}  // namespace
}  // namespace rv
