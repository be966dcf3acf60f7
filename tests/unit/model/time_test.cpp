#include "model/time.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace rv {
namespace {

// The tenths of a second at which work is done, after it was done at `first`.
std::vector<int> tenths_when_due(int first, Nanos period) {
  constexpr Nanos kTenth = kSecond / 10;
  std::vector<int> tenths;
  for (int tenth = first, last = first; tenth <= 150; ++tenth) {
    if (is_due_again(tenth * kTenth, last * kTenth, period)) tenths.push_back(last = tenth);
  }
  return tenths;
}

TEST(PeriodicWork, MovesOntoWholeSecondsInStepsOfHalfAPeriodOrMore) {
  EXPECT_EQ(tenths_when_due(113, kSecond), (std::vector{120, 130, 140, 150}));
  EXPECT_EQ(tenths_when_due(118, kSecond), (std::vector{123, 130, 140, 150}));
  EXPECT_EQ(tenths_when_due(118, 2 * kSecond), (std::vector{130, 150}));
}

TEST(PeriodicWork, KeepsOtherPeriodsExactly) {
  EXPECT_EQ(tenths_when_due(138, 400 * kMillisecond), (std::vector{142, 146, 150}));
  EXPECT_EQ(tenths_when_due(118, 1500 * kMillisecond), (std::vector{133, 148}));
}

}  // namespace
}  // namespace rv
