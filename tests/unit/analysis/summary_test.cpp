#include "analysis/pipeline/summary.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "support/made_run.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

using enum Metric;
using test::MadeRun;
using test::readings_of;

// Five minutes at two cores, with as many bytes of memory as seconds have passed.
void write_ramp(MadeRun& run) {
  run.tick(readings_of({{CpuTime, 0}}), 0);
  for (int second = 1; second <= 300; ++second) {
    run.tick(readings_of({{CpuTime, 2 * second}, {CpuCores, 2}, {MemoryBytes, second}}));
  }
}

TEST(Summary, AWindowIsExactWhereverItCutsTheChunks) {
  const test::ScratchFolder folder;
  MadeRun run(folder.path());
  write_ramp(run);
  ASSERT_TRUE(run.finish());
  for (const auto& [since, until] :
       {std::pair{0, 300}, {10, 20}, {59, 61}, {60, 120}, {30, 250}, {240, 300}}) {
    const Summary summary = summarize(
        open_run({.run = folder.path(), .since = since * kSecond, .until = until * kSecond}));
    EXPECT_EQ(summary.duration_seconds, until - since);
    EXPECT_EQ(summary.figures.total(CpuTime), 2 * (until - since)) << since;
    EXPECT_EQ(summary.figures.stat(MemoryBytes, &Stats::max), until);
    EXPECT_EQ(summary.figures.stat(MemoryBytes, &Stats::mean), (since + 1 + until) / 2.0) << since;
    EXPECT_EQ(summary.attempt.duration_seconds, 300);
  }
}

TEST(Summary, ARecordingFromAnotherHostThatFellSilentIsInterrupted) {
  const test::ScratchFolder folder;
  MadeRun run(folder.path());
  write_ramp(run);
  ASSERT_TRUE(run.finish());
  const std::string name = "attempt-1.node1.0000.vitals";
  const std::string whole = read_file(folder.path() + '/' + name).value();
  // The first sizes leave no header, and the last leaves all but the ending.
  for (const std::size_t size :
       {std::size_t{0}, std::size_t{20}, whole.size() / 2, whole.size() - 1}) {
    folder.write(name, whole.substr(0, size));
    const Summary summary = summarize(open_run({.run = folder.path()}));
    EXPECT_EQ(summary.attempt.status, RunStatus::Interrupted);
    EXPECT_EQ(summary.attempt.exit, Exit{});
    EXPECT_EQ(summary.figures.total(CpuTime).value_or(0), 2 * summary.duration_seconds);
  }
}

TEST(Summary, AFloodOfProcessesKeepsTheNotableOnesAndAllTheTime) {
  constexpr int kProcesses = 6000;
  const test::ScratchFolder folder;
  MadeRun run(folder.path());
  StackTable table;
  const StackId stack = table.push(kEmptyStack, table.intern({"work", "a.py"}), 1);
  for (int pid = 1; pid <= kProcesses; ++pid) {
    Subject process{
        .id = 10U + 2 * pid, .began = run.now(), .info = ProcessInfo{.pid = pid, .name = "python"}};
    Subject thread{.id = process.id + 1, .began = run.now(), .info = ThreadInfo{process.id, pid}};
    const ThreadState state{thread.id, stack, RunState::Running};
    run.tick({}, kSecond, [&] {
      for (const Subject& one : {process, thread}) run.describe(one);
      run.sample(
          {process.id, run.now(), 0, readings_of({{PeakRssBytes, pid == 3000 ? 1e9 : 1e6}})});
      run.stacks({run.now(), kSecond, &table, {&state, 1}});
      process.ended = thread.ended = run.now();
      for (const Subject& one : {thread, process}) run.describe(one);
    });
  }
  ASSERT_TRUE(run.finish());
  const Summary summary = summarize(open_run({.run = folder.path()}));
  EXPECT_LT(summary.processes.size(), kProcesses / 3);
  EXPECT_EQ(
      std::ranges::count(summary.processes, 3000, [](const auto& one) { return one.info.pid; }), 1);
  EXPECT_EQ(summary.processes.back().info.pid, kProcesses);
  EXPECT_EQ(summary.stacks.roles.at(0).spent.time, kProcesses * kSecond);
  EXPECT_EQ(summary.recorder.notices.size(), 1U);
}

TEST(Summary, MemoryIsThatOfTheCgroupNearestToItsLimit) {
  const test::ScratchFolder folder;
  MadeRun run(folder.path());
  const auto add_cgroup = [&](SubjectId id, const char* path, const Readings& readings) {
    run.describe({.id = id, .info = CgroupInfo{path}});
    run.sample({id, run.now(), kSecond, readings});
  };
  add_cgroup(
      4, "/pod/app",
      readings_of(
          {{CgroupMemoryLimitBytes, 400}, {CgroupMemoryHeldBytes, 100}, {CpuPressurePercent, 5}}));
  add_cgroup(
      5, "/pod",
      readings_of(
          {{CgroupMemoryLimitBytes, 1000}, {CgroupMemoryHeldBytes, 950}, {CpuPressurePercent, 9}}));
  ASSERT_TRUE(run.finish());
  const Figures figures = summarize(open_run({.run = folder.path()})).figures;
  EXPECT_EQ(figures.stat(CgroupMemoryHeldBytes, &Stats::max), 950);
  EXPECT_EQ(figures.stat(CgroupMemoryLimitBytes, &Stats::max), 1000);
  EXPECT_EQ(figures.stat(CpuPressurePercent, &Stats::max), 5);
}

}  // namespace
}  // namespace rv
