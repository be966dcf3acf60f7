#include <gtest/gtest.h>

#include "os/process_stat.hpp"
#include "probes/linux/processes/proc_parsers.hpp"

namespace rv {
namespace {

TEST(ProcessFiles, ANameMayHoldSpacesBracketsAndNewlines) {
  const auto stat = parse_process_stat(
      "7 (a) R 9\n(b) S 3 7 7 0 -1 0 11 12 13 14 100 50 20 10 20 0 4 0 555 1000 66 1 2 3 4 0 0 0 0 "
      "0 0 0 0 0 17 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n");
  ASSERT_TRUE(stat);
  EXPECT_EQ(stat->name, "a) R 9\n(b");
  EXPECT_EQ(stat->state, 'S');
  EXPECT_EQ(stat->parent_pid, 3);
  EXPECT_EQ(stat->cpu_time, 1500 * kMillisecond);
  EXPECT_EQ(stat->children_cpu_time, 300 * kMillisecond);
  EXPECT_EQ(stat->start_ticks, 555);
  EXPECT_FALSE(parse_process_stat("7 (cut) S 3"));
}

TEST(ProcessFiles, WhatAKernelLeavesOutIsMissingAndNotZero) {
  const auto memory = parse_process_memory("Name:\tx\nVmRSS:\t 100 kB\n");
  ASSERT_TRUE(memory);
  EXPECT_EQ(memory->anonymous, 100 * 1024);
  EXPECT_FALSE(memory->peak_rss);
  EXPECT_FALSE(parse_process_memory("Name:\tVmRSS: 5 kB\nState:\tZ (zombie)\n"));
}

}  // namespace
}  // namespace rv
