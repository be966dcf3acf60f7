#include "analysis/history/resampled_run.hpp"

#include <gtest/gtest.h>

#include "support/made_run.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

using enum Metric;
using test::MadeRun;
using test::readings_of;

ResampledRun history_of(const RunQuery& query, const Source& source) {
  const Run run = open_run(query);
  return resample_run(run, summarize(run), {{source}});
}

Series::Point slot_at(const ResampledRun& history, double seconds) {
  const auto time = static_cast<Nanos>(seconds * kSecond) - history.grid.begin;
  return history.series[0].series().points().at(time / history.grid.width);
}

// Three hours are replayed, and ten are read from rollups.
TEST(ResampledRun, KeepsPeaksDipsAndGaps) {
  for (const int hours : {3, 10}) {
    const test::ScratchFolder folder;
    MadeRun run(folder.path());
    for (int second = 1; second <= hours * 3600; ++second) {
      const double memory = second == 1000 ? 900 : second == 2000 ? 5 : 100;
      const bool is_known = second <= 3000 || second > 3600;
      run.tick(is_known ? readings_of({{MemoryBytes, memory}}) : Readings());
    }
    ASSERT_TRUE(run.finish());
    const ResampledRun history = history_of({folder.path()}, {MemoryBytes, {{0, kJobSubject}}});
    EXPECT_EQ(history.grid.width, (hours == 3 ? 2 : 60) * kSecond);
    EXPECT_EQ(slot_at(history, 999.5).max, 900);
    EXPECT_EQ(slot_at(history, 1999.5).min, 5);
    EXPECT_EQ(slot_at(history, 1100).max, 100);
    EXPECT_EQ(slot_at(history, 2999).mean_in_range(), 100);
    EXPECT_EQ(slot_at(history, 3001).mean_in_range(), std::nullopt);
    EXPECT_EQ(slot_at(history, 3599).mean_in_range(), std::nullopt);
    EXPECT_EQ(slot_at(history, 3601).mean_in_range(), 100);
  }
}

TEST(ResampledRun, TheTimeThatARecorderWasStoppedIsAGap) {
  const test::ScratchFolder folder;
  MadeRun run(folder.path());
  for (const int seconds : {1, 1, 100, 1})
    run.tick(readings_of({{CpuCores, 2}}), seconds * kSecond);
  ASSERT_TRUE(run.finish());
  const ResampledRun history = history_of({folder.path()}, {CpuCores, {{0, kJobSubject}}});
  EXPECT_EQ(slot_at(history, 50).mean_in_range(), std::nullopt);
  EXPECT_EQ(slot_at(history, 101.5).mean_in_range(), 2);
}

// One thread, which is in `second` from 6000 to 6600 s and otherwise in `first`.
void write_two_functions(MadeRun& run, int seconds) {
  StackTable table;
  const StackId first = table.push(kEmptyStack, table.intern({"first", "a.py"}), 1);
  const StackId second = table.push(kEmptyStack, table.intern({"second", "a.py"}), 2);
  run.describe({.id = 10, .began = run.now(), .info = ProcessInfo{.pid = 7, .name = "python"}});
  run.describe({.id = 11, .began = run.now(), .info = ThreadInfo{10, 7}});
  for (int now = 10; now <= seconds; now += 10) {
    run.tick({}, 10 * kSecond, [&] {
      const ThreadState state{11, now > 6000 && now <= 6600 ? second : first, RunState::Running};
      run.stacks({run.now(), 10 * kSecond, &table, {&state, 1}});
    });
  }
}

TEST(ResampledRun, StacksStayInTheirOwnTime) {
  const test::ScratchFolder folder;
  MadeRun run(folder.path());
  write_two_functions(run, 36'000);
  ASSERT_TRUE(run.finish());
  for (const auto& [since, until] : {std::pair{0, 36'000}, {5890, 7010}}) {
    const ResampledRun history =
        history_of({.run = folder.path(), .since = since * kSecond, .until = until * kSecond}, {});
    const StackTable& table = history.stacks.table;
    Nanos start = history.grid.begin;
    for (const auto& entries : history.stacks.slots()) {
      ASSERT_EQ(entries.size(), 1U) << start;
      const bool is_second = start >= 6000 * kSecond && start < 6600 * kSecond;
      EXPECT_EQ(table.frame(entries[0].key.stack).line, is_second ? 2 : 1) << start;
      EXPECT_EQ(entries[0].time, history.grid.width) << start;
      start += history.grid.width;
    }
  }
}

TEST(ResampledRun, ThinningKeepsLongEntriesAndTheSharesOfShortOnes) {
  constexpr std::size_t kSlots = 1000;
  constexpr std::size_t kMostInSlot = 16;
  StackHistory history({0, kSlots * kSecond, kSecond}, kSlots * kMostInSlot);
  std::vector<StackEntry> entries{{{0, true, RunState::Running, 1}, 500 * kMillisecond}};
  for (StackId stack = 2; stack < 52; ++stack) {
    entries.push_back({{0, true, RunState::Running, stack}, (stack % 2 ? 15 : 5) * kMillisecond});
    entries.push_back({{0, false, RunState::Sleeping, 100 + stack}, kSecond});
  }
  std::map<StackId, Nanos> sums;
  for (std::size_t slot = 0; slot < kSlots; ++slot) history.add(slot, entries);
  history.finish();
  for (std::size_t slot = 0; slot < kSlots; ++slot) {
    EXPECT_LE(history.slots()[slot].size(), kMostInSlot);
    for (const auto& [key, time] : history.slots()[slot]) sums[key.stack] += time;
  }
  EXPECT_TRUE(history.is_thinned());
  EXPECT_EQ(sums[1], 500 * kSecond);
  for (StackId stack = 2; stack < 52; ++stack)
    EXPECT_NEAR(to_seconds(sums[stack]), stack % 2 ? 15 : 5, 2) << stack;
}

TEST(ResampledRun, PhasesAndStepsAreDrawnWhereTheyHappened) {
  for (const int hours : {1, 9}) {
    const test::ScratchFolder folder;
    MadeRun run(folder.path());
    run.describe({.id = 10, .began = run.now(), .info = PhaseInfo{"eval"}});
    run.describe({.id = 11, .began = run.now(), .info = StepperInfo{}});
    for (int second = 1; second <= hours * 3600; ++second) {
      run.tick({}, kSecond, [&] {
        if (second > 600 && second <= 1200) {
          const auto figures = readings_of({{PhaseTime, (second - 600) / 4.0}, {CpuCores, 1}});
          run.sample({10, run.now(), kSecond / 4, figures});
        } else if (second <= 1800) {
          const bool is_long = second == 1201;
          run.sample({11, run.now(), 0, readings_of({{Steps, second}})});
          run.sample({11, run.now(), kMicrosecond, readings_of({{StepTime, is_long ? 601 : 1}})});
        }
      });
    }
    ASSERT_TRUE(run.finish());
    const ResampledRun phase = history_of({folder.path()}, {.metric = PhaseTime, .phase = "eval"});
    EXPECT_NEAR(slot_at(phase, 900).weight, to_seconds(phase.grid.width) / 4, 1e-6);
    EXPECT_EQ(slot_at(phase, 1300).weight, 0);
    const ResampledRun steps = history_of({folder.path()}, {StepTime});
    EXPECT_EQ(slot_at(steps, 300).mean_in_range(), 1);
    EXPECT_EQ(slot_at(steps, 900).max, 601);
    EXPECT_EQ(slot_at(steps, 2000).mean_in_range(), std::nullopt);
  }
}

}  // namespace
}  // namespace rv
