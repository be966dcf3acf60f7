#include "cgroup_fixture.hpp"

namespace rv {
namespace {

using enum Metric;
using CgroupLayout = test::CgroupFixture;

constexpr const char* kNoVersion1Limit = "9223372036854771712\n";
constexpr const char* kHybridMounts =
    "31 22 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
    "32 22 0:28 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
    "33 22 0:29 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "34 22 0:30 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n";

TEST_F(CgroupLayout, TheTightestAncestorOfASlurmTaskBinds) {
  const std::string job = "/system.slice/slurmstepd.scope/job_7";
  const std::string task = job + "/step_0/user/task_0";
  place(kPid, "0::" + task + "\n");
  set("/system.slice", {{"memory.max", gib(60)}, {"memory.stat", memory_stat(59, 0, 0)}});
  set(job, {{"memory.max", gib(4)}, {"memory.stat", memory_stat(1, 0, 0)}});
  set(job + "/step_0", {{"memory.max", "max\n"}, {"memory.stat", memory_stat(1, 0, 0)}});
  set(task, {{"memory.max", "max\n"}, {"memory.stat", memory_stat(1, 0, 0)}});
  tick(0);

  EXPECT_EQ(probe.memory_limit_bytes(), 4 * kGiB);
  EXPECT_EQ(paths(), (Paths{"/system.slice", job, task}));
  EXPECT_EQ(latest(task, CgroupMemoryLimitBytes), std::nullopt);
  EXPECT_TRUE(probe.near_memory_limit()) << "neighbours have filled the looser limit";
}

TEST_F(CgroupLayout, AnAncestorBecomesASubjectWhenItGetsALimit) {
  place(kPid, "0::/pod/job\n");
  set("/pod/job", {{"memory.stat", memory_stat(1, 0, 0)}});
  tick(0);
  EXPECT_EQ(paths(), Paths{"/pod/job"});
  set("/pod", {{"cpu.max", "100000 100000\n"}});
  for (int second = 1; second <= 10; ++second) tick(second);
  EXPECT_EQ(paths(), (Paths{"/pod/job", "/pod"}));
  EXPECT_EQ(probe.cpu_quota_cores(), 1);
}

TEST_F(CgroupLayout, MemoryComesFromTheNearestCgroupWithTheController) {
  place(kPid, "0::/user/session/job\n");
  set("/user", {{"memory.stat", memory_stat(9, 0, 0)}});
  set("/user/session", {{"memory.stat", memory_stat(2, 0, 0)}});
  set("/user/session/job", {{"cpu.stat", "usage_usec 0\n"}});
  tick(0);
  EXPECT_EQ(paths(), (Paths{"/user/session", "/user/session/job"}));
  EXPECT_EQ(latest("/user/session", CgroupMemoryHeldBytes), 2 * kGiB);
}

TEST_F(CgroupLayout, TheMachinesRootIsNotTheJobsButANamespacesRootIs) {
  place(kPid, "0::/\n");
  tick(0);
  EXPECT_EQ(paths(), Paths{});
  EXPECT_EQ(sink.notices(), "");

  set("", {{"cgroup.events", "populated 1\n"}, {"memory.max", gib(2)}});
  CgroupProbe in_container(root.path(), ids);
  in_container.sample(0, kPid, sink, true);
  EXPECT_EQ(paths(), Paths{"/"});
  EXPECT_EQ(in_container.memory_limit_bytes(), 2 * kGiB);
}

TEST_F(CgroupLayout, AHybridSystemsTreesMakeOneSubject) {
  mount(kHybridMounts);
  place(kPid, "5:cpuset:/other\n4:memory:/job\n3:cpu,cpuacct:/job\n1:name=systemd:/x\n0::/job\n");
  set("/memory", {{"release_agent", "\n"}, {"memory.limit_in_bytes", kNoVersion1Limit}});
  set("/memory/job", {{"memory.limit_in_bytes", gib(32)},
                      {"memory.usage_in_bytes", gib(16.75)},
                      {"memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n"},
                      {"memory.stat", "rss 1\ntotal_cache " + gib(14.25) + "total_rss " + gib(2.5) +
                                          "total_shmem " + gib(0.25)}});
  set("/cpu,cpuacct/job", {{"cpu.cfs_quota_us", "25000\n"},
                           {"cpu.cfs_period_us", "50000\n"},
                           {"cpuacct.usage", "0\n"},
                           {"cpu.stat", "nr_periods 0\nnr_throttled 0\nthrottled_time 0\n"}});
  set("/unified/job", {{"io.pressure", "some avg10=0.00 total=0\n"}});
  tick(0);
  set("/memory/job", {{"memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n"}});
  set("/cpu,cpuacct/job",
      {{"cpuacct.usage", "500000000\n"},
       {"cpu.stat", "nr_periods 20\nnr_throttled 10\nthrottled_time 250000000\n"}});
  set("/unified/job", {{"io.pressure", "some avg10=0.00 total=100000\n"}});
  tick(1);

  EXPECT_EQ(paths(), Paths{"/job"});
  EXPECT_EQ(subject("/job").as<CgroupInfo>()->version, 1);
  EXPECT_EQ(probe.memory_limit_bytes(), 32 * kGiB);
  EXPECT_EQ(probe.cpu_quota_cores(), 0.5);
  EXPECT_EQ(latest("/job", CgroupMemoryHeldBytes), 2.75 * kGiB);
  EXPECT_EQ(latest("/job", CgroupSharedMemoryBytes), 0.25 * kGiB);
  EXPECT_EQ(latest("/job", FileCacheBytes), 14 * kGiB);
  EXPECT_EQ(latest("/job", CgroupMemoryChargedBytes), 16.75 * kGiB);
  EXPECT_EQ(latest("/job", OomKills), 1);
  EXPECT_EQ(latest("/job", CgroupCpuCores), 0.5);
  EXPECT_EQ(latest("/job", CpuThrottledPercent), 50);
  EXPECT_EQ(latest("/job", CpuThrottledTime), 0.25);
  EXPECT_EQ(latest("/job", IoPressurePercent), 10);
}

TEST_F(CgroupLayout, AVersion1ContainerLearnsOfALimitAboveWhatItSees) {
  mount("34 22 0:30 /pods/a /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
  place(kPid, "4:memory:/pods/a\n");
  set("/memory", {{"memory.limit_in_bytes", kNoVersion1Limit},
                  {"memory.stat", "hierarchical_memory_limit " + gib(3)}});
  tick(0);
  EXPECT_EQ(paths(), Paths{"/pods/a"});
  EXPECT_EQ(probe.memory_limit_bytes(), 3 * kGiB);

  set("/memory", {{"memory.stat", std::string("hierarchical_memory_limit ") + kNoVersion1Limit}});
  tick(1);
  EXPECT_EQ(probe.memory_limit_bytes(), std::nullopt);
}

TEST_F(CgroupLayout, AVersion1ParentThatExcludesItsChildrenDoesNotBind) {
  mount(kHybridMounts);
  place(kPid, "4:memory:/a/b\n");
  set("/memory/a", {{"memory.limit_in_bytes", gib(1)}, {"memory.use_hierarchy", "0\n"}});
  set("/memory/a/b",
      {{"memory.limit_in_bytes", gib(2)}, {"memory.use_hierarchy", "0\n"}, {"memory.stat", ""}});
  tick(0);
  EXPECT_EQ(probe.memory_limit_bytes(), 2 * kGiB);
}

TEST_F(CgroupLayout, TheUncoveredMountThatShowsTheMostIsUsed) {
  mount(
      "28 22 0:26 / /covered rw - cgroup2 none rw\n"
      "29 28 0:40 / /covered rw - tmpfs none rw\n"
      "30 22 0:26 /pod/a:b /narrow rw - cgroup2 none rw\n"
      "31 22 0:26 /po /prefix rw - cgroup2 none rw\n"
      "not a mount\n"
      "32 22 0:26 /pod /wide\\040view rw master:1 shared:2 - cgroup2 none rw\n");
  place(kPid, "0::/pod/a:b\n");
  root.write("covered/pod/a:b/memory.max", gib(1));
  root.write("prefixd/a:b/memory.max", gib(1));
  root.write("narrow/memory.max", gib(8));
  root.write("wide view/a:b/memory.max", gib(8));
  root.write("wide view/memory.max", gib(4));
  tick(0);
  EXPECT_EQ(paths(), (Paths{"/pod", "/pod/a:b"}));
  EXPECT_EQ(probe.memory_limit_bytes(), 4 * kGiB);
}

TEST_F(CgroupLayout, ACgroupOutsideTheNamespaceIsANoticeAndNoGuess) {
  place(kPid, "0::/../other\n");
  set("", {{"memory.max", gib(1)}});
  set("/../other", {{"memory.max", gib(2)}});
  tick(0);
  EXPECT_EQ(probe.memory_limit_bytes(), std::nullopt);
  EXPECT_NE(sink.notices().find("/../other is not mounted"), std::string::npos);
}

TEST_F(CgroupLayout, AJobThatIsMovedAsItStartsIsFollowedAtOnce) {
  set("/job", {{"memory.max", gib(1)}});
  set("/scope", {{"memory.max", gib(2)}});
  tick(0);
  place(kPid, "0::/scope\n");
  tick(0.1);
  EXPECT_EQ(probe.memory_limit_bytes(), 2 * kGiB);
  EXPECT_EQ(subject("/job").ended, 100 * kMillisecond);
}

TEST_F(CgroupLayout, ProcessesInTwoCgroupsKeepBothUntilOneIsKilled) {
  constexpr int kWorker = 101;
  place(kWorker, "0::/worker\n");
  set("/job", {{"memory.max", gib(8)}});
  set("/worker", {{"memory.max", gib(2)}, {"memory.events", "oom_kill 0\n"}});
  for (int second = 0; second < 6; ++second) {
    tick(second, kPid + second % 2);
    EXPECT_EQ(probe.memory_limit_bytes(), (second % 2 == 0 ? 8 : 2) * kGiB);
  }
  EXPECT_EQ(paths(), (Paths{"/job", "/worker"}));
  EXPECT_EQ(subject("/job").ended, std::nullopt);

  place(kWorker, "");
  set("/worker", {{"memory.events", "oom_kill 1\n"}});
  tick(6);
  ASSERT_EQ(sink.events.size(), 1U);
  EXPECT_EQ(sink.events[0].subject, subject("/worker").id);
  EXPECT_EQ(subject("/worker").ended, 6 * kSecond);
}

TEST_F(CgroupLayout, AnExitingProcessHasNotMovedToTheRoot) {
  mount(kHybridMounts);
  place(kPid, "4:memory:/job\n");
  set("/memory/job", {{"memory.limit_in_bytes", gib(1)}});
  tick(0);
  place(kPid, "4:memory:/\n");
  root.write("proc/100/stat",
             "100 (a) b) Z 1 100 100 0 -1 4227084 90 0 0 0 1 1 0 0 20 0 1 0 5 0 0\n");
  tick(1);
  EXPECT_EQ(probe.memory_limit_bytes(), kGiB);
}

TEST_F(CgroupLayout, AJobThatWasNeverSeenHadTheRecordersCgroup) {
  root.write("proc/self/cgroup", "0::/job\n");
  set("/job", {{"memory.max", gib(1)}});
  tick(0, 0);
  EXPECT_EQ(probe.memory_limit_bytes(), kGiB);
  tick(1);
  EXPECT_EQ(paths(), Paths{"/job"});
  EXPECT_EQ(subject("/job").ended, std::nullopt);
}

TEST_F(CgroupLayout, AKernelWithoutCgroupsGivesNothing) {
  tick(0, 555);
  EXPECT_TRUE(sink.samples.empty());
  EXPECT_TRUE(sink.events.empty());
}

}  // namespace
}  // namespace rv
