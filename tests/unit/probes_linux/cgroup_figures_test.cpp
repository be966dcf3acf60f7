#include "cgroup_fixture.hpp"
#include "probes/linux/cgroup/cgroup_files.hpp"
#include "probes/linux/cgroup/check_limits.hpp"

namespace rv {
namespace {

using enum Metric;
using CgroupFigures = test::CgroupFixture;

TEST_F(CgroupFigures, DescribeTheContainerAndNotTheMachine) {
  set("/job", {{"memory.max", gib(2)},
               {"memory.high", gib(1.75)},
               {"memory.stat", memory_stat(1.5, 0, 0)},
               {"cpu.max", "200000 100000\n"},
               {"cpu.stat", "usage_usec 7000000\n"}});
  tick(0);
  EXPECT_EQ(latest("/job", CgroupCpuCores), std::nullopt);
  set("/job", {{"cpu.stat", "usage_usec 9000000\n"}});
  tick(2);

  EXPECT_EQ(probe.memory_limit_bytes(), 2 * kGiB);
  EXPECT_EQ(probe.cpu_quota_cores(), 2);
  EXPECT_EQ(latest("/job", CgroupMemoryHeldBytes), 1.5 * kGiB);
  EXPECT_EQ(latest("/job", CgroupMemoryHighBytes), 1.75 * kGiB);
  EXPECT_EQ(latest("/job", CgroupCpuCores), 1);
  EXPECT_EQ(sink.samples.front().span, 0);
  EXPECT_EQ(sink.samples.back().span, 2 * kSecond);
}

TEST_F(CgroupFigures, FileCacheIsNotHeldButSharedMemoryIs) {
  set("/job", {{"memory.max", gib(10)},
               {"memory.current", gib(9.75)},
               {"memory.stat", memory_stat(2, 7.75, 0)}});
  tick(0);
  EXPECT_EQ(latest("/job", CgroupMemoryChargedBytes), 9.75 * kGiB);
  EXPECT_EQ(latest("/job", CgroupMemoryHeldBytes), 2 * kGiB);
  EXPECT_EQ(latest("/job", FileCacheBytes), 7.75 * kGiB);
  EXPECT_FALSE(probe.near_memory_limit());

  set("/job", {{"memory.stat", memory_stat(2, 0, 7.75)}});
  tick(1);
  tick(2);
  EXPECT_EQ(latest("/job", CgroupMemoryHeldBytes), 9.75 * kGiB);
  EXPECT_EQ(latest("/job", CgroupSharedMemoryBytes), 7.75 * kGiB);
  EXPECT_EQ(latest("/job", FileCacheBytes), 0);
  EXPECT_TRUE(probe.near_memory_limit());
}

TEST(CgroupMemoryStat, LockedFilesAndKernelMemoryAreHeldButDirectoryCachesAreNot) {
  const std::string pages =
      "anon 1000\nfile 900\nshmem 100\nactive_file 300\ninactive_file 200\nunevictable 350\n"
      "sock 7\nkernel_stack 10\npagetables 20\nslab_reclaimable 5000\nslab_unreclaimable 30\n";
  const CgroupMemoryUse before_5_18 = parse_cgroup_memory_use(pages, 2);
  EXPECT_EQ(before_5_18.held, 1000 + 100 + 300 + 7 + 60);
  EXPECT_EQ(before_5_18.file_cache, 500);
  EXPECT_EQ(parse_cgroup_memory_use(pages + "kernel 5090\n", 2).held, 1000 + 100 + 300 + 7 + 90);
}

TEST(CgroupMemoryStat, OldVersion1KernelsDoNotNameSharedMemory) {
  const CgroupMemoryUse use = parse_cgroup_memory_use(
      "cache 1\nrss 2\ntotal_cache 900\ntotal_rss 1000\ntotal_rss_huge 512\n"
      "total_inactive_file 500\ntotal_active_file 100\n",
      1);
  EXPECT_EQ(use.held, 1300);
  EXPECT_EQ(use.shared, 300);
  EXPECT_EQ(use.file_cache, 600);
}

TEST_F(CgroupFigures, ALimitThatCannotBindIsNoLimit) {
  set("/job", {{"memory.max", "max\n"}, {"memory.high", "max\n"}, {"cpu.max", "max 100000\n"}});
  tick(0);
  EXPECT_EQ(probe.memory_limit_bytes(), std::nullopt);
  EXPECT_EQ(probe.cpu_quota_cores(), std::nullopt);

  set("/job", {{"memory.max", gib(65)}});
  tick(1);
  EXPECT_EQ(probe.memory_limit_bytes(), std::nullopt);
  EXPECT_TRUE(sink.samples.back().readings.empty());

  EXPECT_EQ(parse_cgroup_memory_limit("9223372036854771712\n"), std::nullopt);
  EXPECT_EQ(parse_cgroup_memory_limit("9223372036854710272\n"), std::nullopt);  // 64 KiB pages.
  EXPECT_EQ(parse_cgroup_cpu_quota("-1\n", "100000\n"), std::nullopt);
}

TEST_F(CgroupFigures, NonsenseGivesNoFigures) {
  set("/job", {{"memory.max", "-5\n"},
               {"memory.current", "12abc\n"},
               {"memory.stat", "anon\nfile 3\n"},
               {"memory.events", "oom_kill 99999999999999999999999\n"},
               {"cpu.max", "100 0\n"},
               {"cpu.stat", "usage_usec\n5\n"},
               {"cpu.pressure", "some total=\n"}});
  tick(0);
  tick(1);
  EXPECT_TRUE(sink.latest(subject("/job").id).empty());
}

TEST_F(CgroupFigures, ThrottlingIsReadWhereTheQuotaIs) {
  place(kPid, "0::/pod/job\n");
  set("/pod/job", {{"cpu.max", "max 100000\n"},
                   {"cpu.stat", "nr_periods 0\nnr_throttled 0\nthrottled_usec 0\n"}});
  set("/pod", {{"cpu.max", "200000 100000\n"},
               {"cpu.stat", "nr_periods 1000\nnr_throttled 10\nthrottled_usec 5000000\n"}});
  tick(0);
  set("/pod", {{"cpu.stat", "nr_periods 1100\nnr_throttled 105\nthrottled_usec 12500000\n"}});
  tick(10);
  EXPECT_EQ(latest("/pod", CpuThrottledPercent), 95);
  EXPECT_EQ(latest("/pod", CpuThrottledTime), 7.5);
  EXPECT_EQ(latest("/pod/job", CpuThrottledPercent), std::nullopt);
  EXPECT_EQ(latest("/pod/job", CpuThrottledTime), std::nullopt);

  tick(11);
  EXPECT_EQ(latest("/pod", CpuThrottledPercent), 0);
}

TEST_F(CgroupFigures, PressureIsTheShareOfTheLastInterval) {
  const auto stalled = [](int microseconds) {
    return format("some avg10=99.00 avg60=0.00 avg300=0.00 total={}\nfull avg10=0.00 total=1\n",
                  microseconds);
  };
  set("/job", {{"cpu.pressure", stalled(10)},
               {"memory.pressure", stalled(10)},
               {"io.pressure", stalled(10)}});
  tick(0);
  set("/job", {{"cpu.pressure", stalled(500'010)}, {"io.pressure", stalled(1'000'010)}});
  tick(2);
  EXPECT_EQ(latest("/job", CpuPressurePercent), 25);
  EXPECT_EQ(latest("/job", MemoryPressurePercent), 0);
  EXPECT_EQ(latest("/job", IoPressurePercent), 50);
}

TEST_F(CgroupFigures, OnlyNewOomKillsAreEvents) {
  set("/job", {{"memory.events", "oom 9\noom_kill 3\noom_group_kill 0\n"}});
  tick(0);
  tick(1);
  EXPECT_TRUE(sink.events.empty());
  set("/job", {{"memory.events", "oom 10\noom_kill 5\noom_group_kill 1\n"}});
  place(kPid, "");
  tick(1.01, kPid, true);
  tick(3);

  ASSERT_EQ(sink.events.size(), 1U);
  EXPECT_EQ(sink.events[0].kind, EventKind::OomKill);
  EXPECT_EQ(sink.events[0].subject, subject("/job").id);
  EXPECT_EQ(sink.events[0].value, 2);
  EXPECT_EQ(latest("/job", OomKills), 2);
}

TEST_F(CgroupFigures, LimitsFollowAChangeAndOutliveTheirCgroup) {
  set("/job", {{"memory.max", gib(2)}, {"cpu.max", "50000 100000\n"}});
  tick(0);
  set("/job", {{"memory.max", gib(3)}});
  tick(1);
  EXPECT_EQ(probe.memory_limit_bytes(), 3 * kGiB);
  set("/job", {{"memory.max", ""}, {"cpu.max", ""}});
  tick(2);
  EXPECT_EQ(probe.memory_limit_bytes(), 3 * kGiB);
  EXPECT_EQ(probe.cpu_quota_cores(), 0.5);
}

TEST_F(CgroupFigures, AreReadOnceAPeriodAndMemoryOnEveryTickNearTheLimit) {
  const auto samples_in_second = [this](int second) {
    sink.samples.clear();
    for (int step = 0; step < 10; ++step) tick(second + step / 10.0 - step % 2 * 0.001);
    return sink.samples.size();
  };
  set("/job", {{"memory.max", gib(10)}, {"memory.stat", memory_stat(1, 0, 0)}});
  EXPECT_EQ(samples_in_second(0), 1U);
  EXPECT_EQ(samples_in_second(1), 1U);
  set("/job", {{"memory.stat", memory_stat(4, 0, 0)}});  // At this rate, full in two seconds.
  EXPECT_EQ(samples_in_second(2), 10U);
  EXPECT_EQ(samples_in_second(3), 1U);
  set("/job", {{"memory.stat", memory_stat(9, 0, 0)}});
  samples_in_second(4);
  EXPECT_EQ(samples_in_second(5), 10U);
}

TEST_F(CgroupFigures, ALastSampleJustAfterAnotherKeepsItsRates) {
  set("/job", {{"cpu.stat", "usage_usec 0\n"}});
  tick(0);
  set("/job", {{"cpu.stat", "usage_usec 1000000\n"}});
  tick(1);
  set("/job", {{"cpu.stat", "usage_usec 1004000\n"}});
  tick(1.001, kPid, true);
  EXPECT_EQ(sink.samples.size(), 3U);
  EXPECT_EQ(latest("/job", CgroupCpuCores), 1);
}

class LimitChecks : public test::CgroupFixture {
 protected:
  Check check(const std::string& topic) const {
    for (const Check& one : check_limits(root.path())) {
      if (one.topic == topic) return one;
    }
    throw std::runtime_error("no check of " + topic);
  }
};

TEST_F(LimitChecks, NameTheLimitsAndWhoSetsThem) {
  root.write("proc/self/cgroup", "0::/pod/job\n");
  root.write("proc/pressure/cpu", "some avg10=0.00 total=5\n");
  set("/pod", {{"memory.max", gib(4)}, {"cpu.max", "400000 100000\n"}});
  set("/pod/job",
      {{"memory.max", gib(8)}, {"cpu.max", "150000 100000\n"}, {"memory.events", "oom_kill 0\n"}});
  EXPECT_EQ(check("Limits").detail,
            "Memory is limited to 4.00 GiB by cgroup /pod. The CPU quota is 1.5 cores, set by "
            "cgroup /pod/job.");
  for (const char* topic : {"Limits", "OOM kills", "Pressure"}) {
    EXPECT_EQ(check(topic).verdict, Check::Verdict::Works) << topic;
  }
}

TEST_F(LimitChecks, GiveARemedyForWhatIsMissing) {
  root.write("proc/self/cgroup", "0::/job\n");
  mount("");
  for (const char* topic : {"Limits", "OOM kills", "Pressure", "Host"}) {
    EXPECT_NE(check(topic).verdict, Check::Verdict::Works) << topic;
    EXPECT_NE(check(topic).remedy, "") << topic;
  }
}

TEST_F(LimitChecks, SayThatAContainerHidesLimitsAboveIt) {
  root.write("proc/self/cgroup", "0::/\n");
  EXPECT_EQ(check("Limits").verdict, Check::Verdict::Works);
  set("", {{"memory.max", "max\n"}});
  EXPECT_EQ(check("Limits").verdict, Check::Verdict::Limited);
}

}  // namespace
}  // namespace rv
