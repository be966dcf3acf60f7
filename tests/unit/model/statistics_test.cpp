#include "model/statistics.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

namespace rv {
namespace {

using Values = std::vector<std::uint32_t>;

Statistics fold(const Values& values, Nanos start = 0) {
  auto statistics = Statistics::starting_with(values.front(), start + 1);
  for (const auto value : values) statistics.add(value, ++start, 1);
  return statistics;
}

Values some_values() {
  return *rc::gen::nonEmpty<Values>();
}

TEST(Statistics, MeansAndQuantilesAreWeightedByTime) {
  auto statistics = Statistics::starting_with(1000, 0);
  statistics.add(10, 9 * kSecond, 9 * kSecond);
  statistics.add(110, 10 * kSecond, kSecond);
  EXPECT_EQ(statistics.mean(), 20);
  EXPECT_EQ(statistics.quantile(0.5), 10);
  EXPECT_EQ(statistics.quantile(0.95), 110);
  EXPECT_EQ(statistics.max, 1000);
}

RC_GTEST_PROP(Statistics, MergingEqualsFoldingEverything, ()) {
  Values all = some_values();
  const Values later = some_values();
  Statistics merged = fold(all);
  merged.merge(fold(later, std::ssize(all)));
  all.insert(all.end(), later.begin(), later.end());
  RC_ASSERT(merged == fold(all));
}

RC_GTEST_PROP(Statistics, TheMedianIsWithinOnePercent, ()) {
  Values values = some_values();
  const double median = fold(values).quantile(0.5);
  std::ranges::sort(values);
  const double truth = values[(values.size() - 1) / 2];
  RC_ASSERT(std::abs(median - truth) <= 0.01 * truth);
}

}  // namespace
}  // namespace rv
