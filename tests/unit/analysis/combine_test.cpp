#include "analysis/series/combine.hpp"

#include <gtest/gtest.h>

namespace rv {
namespace {

using enum Metric;

std::optional<double> combined(Combiner combiner,
                               const std::vector<std::optional<double>>& readings) {
  for (const auto& reading : readings) combiner.add(reading);
  return combiner.result();
}

TEST(Combiner, FollowsTheCatalogue) {
  for (const auto& [metric, expected] : {std::pair{MemoryBytes, 90},
                                         {HostCpuPercent, 30},
                                         {Steps, 60},
                                         {PeakRssBytes, 60},
                                         {DescriptorLimit, 10},
                                         {GpuTemperature, 20},
                                         {GpuJobMemoryBytes, 90}}) {
    EXPECT_EQ(combined(Combiner(metric), {20, 60, 10}), expected) << find_metric(metric)->name;
  }
}

TEST(Combiner, AMissingReadingIsNotZero) {
  using enum Combine;
  for (const Combine rule : {Sum, Mean, Max, Min, Same}) {
    EXPECT_EQ(combined(Combiner(rule), {std::nullopt, -4, std::nullopt}), -4);
    EXPECT_EQ(combined(Combiner(rule), {std::nullopt}), std::nullopt);
  }
}

TEST(Combiner, OnlyASumOfPercentagesStopsAtAHundred) {
  EXPECT_EQ(combined(Combiner(GpuJobUtilizationPercent), {30, 40}), 70);
  EXPECT_EQ(combined(Combiner(GpuJobUtilizationPercent), {70, 60}), 100);
  EXPECT_EQ(combined(Combiner(Threads), {70, 60}), 130);
}

TEST(Combiner, TheRuleDependsOnWhatWasRead) {
  EXPECT_EQ(find_metric(Descriptors)->combine_within(Scope::Job), Combine::Sum);
  EXPECT_EQ(find_metric(Descriptors)->combine_within(Scope::Process), Combine::Max);
  EXPECT_EQ(find_metric(HostMemoryTotalBytes)->combine, Combine::Sum);
  EXPECT_EQ(find_metric(HostMemoryTotalBytes)->combine_within(Scope::Host), Combine::Same);
  EXPECT_EQ(find_metric(OomKills)->combine_within(Scope::Cgroup), Combine::Same);
}

TEST(Combiner, FiguresCombineStatisticByStatistic) {
  const Figures first{{{MemoryBytes, {.mean = 1, .max = 5}}, {HostCpuPercent, {.mean = 20}}},
                      {{Steps, 7}, {CpuTime, 2}}};
  const Figures second{{{MemoryBytes, {.mean = 2, .max = 3}}}, {{Steps, 6}, {CpuTime, 3}}};
  const Figures all = combine({&first, &second});
  EXPECT_EQ(all.stat(MemoryBytes, &Stats::mean), 3);
  EXPECT_EQ(all.stat(MemoryBytes, &Stats::max), 8);
  EXPECT_EQ(all.stat(HostCpuPercent, &Stats::mean), 20);
  EXPECT_EQ(all.gauges.size(), 2U);
  EXPECT_EQ(all.totals, (std::map<Metric, double>{{CpuTime, 5}, {Steps, 7}}));
}

}  // namespace
}  // namespace rv
