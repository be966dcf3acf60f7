#include <gtest/gtest.h>

#include <csignal>

#include "analysis/pipeline/recording_fold.hpp"
#include "analysis/pipeline/summary.hpp"
#include "support/made_stacks.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

// A day on one GPU, mostly read from rollups. It saves a checkpoint for 20 s in every 70, leaks a
// MiB a minute, and then hangs for its last hour until it is killed.
class LongRun : public testing::Test {
 protected:
  static constexpr int kWorkingSeconds = 23 * 3600;
  static constexpr int kTick = 5;

  static void SetUpTestSuite() {
    const test::ScratchFolder folder;
    test::MadeRun run(folder.path());
    Subject process{.id = 4,
                    .began = run.now(),
                    .info = ProcessInfo{.pid = 7, .name = "python", .is_root = true}};
    run.describe(process);
    run.describe({.id = 5, .began = run.now(), .info = ThreadInfo{process.id, 7}});
    run.describe({.id = 6, .began = run.now(), .info = GpuInfo{.ownership = Ownership::Exclusive}});
    StackTable table;
    const StackId top = table.push(kEmptyStack, table.intern({"<module>", "train.py"}), 1);
    for (int second = 0; second < 24 * 3600; second += kTick) {
      const int worked = std::min(second, kWorkingSeconds);
      const bool saves = worked == second && second % 70 >= 50;
      const char* name = worked < second ? "all_reduce" : saves ? "save" : "train";
      // A change of call on one line is not progress.
      const CallId call = table.intern_call(std::string(second / kTick % 7, 'f'));
      const ThreadState state{5, table.push(top, table.intern({name, "train.py"}), 2, call),
                              RunState::Running};
      const Readings job =
          test::readings_of({{Metric::CpuTime, second},
                             {Metric::ReadBytes, worked},
                             {Metric::MemoryBytes, 1e9 + second / 60.0 * (1 << 20)}});
      run.tick(job, kTick * kSecond, [&] {
        run.sample({6, run.now(), kTick * kSecond,
                    test::readings_of({{Metric::GpuUtilizationPercent, saves ? 0 : 100}})});
        run.stacks({run.now() + 1, kTick * kSecond, &table, {&state, 1}});
      });
    }
    process.ended = run.now();
    run.describe(process);
    ASSERT_TRUE(run.finish({.signal = SIGKILL}));
    for (Finding& one : summarize(open_run({.run = folder.path()})).findings)
      found[one.id] = std::move(one);
  }

  static inline std::map<std::string, Finding> found;
};

TEST_F(LongRun, TheDeathAndTheHangBeforeItHaveTheirStack) {
  EXPECT_EQ(found.size(), 4U);
  EXPECT_EQ(*found.at("killed").evidence.find<std::string>("function"), "all_reduce");
  EXPECT_EQ(*found.at("hang").evidence.find<std::string>("function"), "all_reduce");
  EXPECT_NEAR(found.at("hang").start_seconds, kWorkingSeconds, 65);
  EXPECT_NEAR(found.at("hang").end_seconds, 24 * 3600, kTick);
}

TEST_F(LongRun, TheLeakHasItsRate) {
  EXPECT_NEAR(
      *found.at("memory-leak").evidence.find<double>("growth_bytes_per_second") * 60 / (1 << 20), 1,
      0.05);
}

TEST_F(LongRun, TheIdleShareIsTrue) {
  EXPECT_NEAR(*found.at("gpu-idle").evidence.find<double>("share"), 20.0 / 70 * 23 / 24, 0.03);
  EXPECT_EQ(*found.at("gpu-idle").evidence.find<std::string>("function"), "save");
}

TEST(HelperThread, MovesOnlyIfItStaysAwayForLongerThanItCanGoUnread) {
  for (const int seconds_away : {2, 20}) {
    const test::ScratchFolder folder;
    test::MadeStacks run(folder.path());
    run.start(7);
    run.start_thread(7, 8, "poller");
    run.enter(7, {"<module> train.py"}, RunState::Sleeping);
    run.enter(8, {"wait threading.py"}, RunState::Sleeping);
    run.pass(30);
    const Nanos woke = run.now();
    run.enter(8, {"poll train.py"});
    run.pass(seconds_away);
    run.enter(8, {"wait threading.py"}, RunState::Sleeping);
    run.pass(5);
    ASSERT_TRUE(run.finish());
    struct : RecordingSink {
      findings::ProgressTracker tracker;
      void describe(const Subject& subject) override { tracker.describe(subject); }
      void stacks(const StackRound& round) override { tracker.stacks(round); }
    } sink;
    RecordingReader(list_recordings(folder.path()).front()).read(sink);
    EXPECT_EQ(sink.tracker.last_progress() > woke, seconds_away == 20);
  }
}

TEST(LongRest, IsMostlyReadFromRollupsAndEachHangKeepsItsLength) {
  constexpr Nanos kHour = 3600 * kSecond;
  constexpr Nanos kTick = 20 * kSecond;
  const test::ScratchFolder folder;
  test::MadeRun run(folder.path());
  run.describe({.id = 4, .began = run.now(), .info = ProcessInfo{.pid = 7, .is_root = true}});
  run.describe({.id = 5, .began = run.now(), .info = ThreadInfo{4, 7}});
  StackTable table;
  for (Nanos age = 0; age < 20 * kHour; age += kTick) {
    const char* name = age < 12 * kHour ? "first_wait" : "second_wait";
    const ThreadState state{5, table.push(kEmptyStack, table.intern({name, "train.py"}), 2),
                            RunState::Running};
    const Readings job =
        test::readings_of({{Metric::CpuTime, 100}, {Metric::MinorFaults, age / kTick}});
    run.tick(job, kTick, [&] { run.stacks({run.now(), kTick, &table, {&state, 1}}); });
  }
  ASSERT_TRUE(run.finish());

  struct CountingFold : RecordingFold {
    int rollups = 0;
    void rollup(const Rollup& chunk) override {
      ++rollups;
      RecordingFold::rollup(chunk);
    }
  } fold;
  RecordingReader(list_recordings(folder.path()).front()).read(fold);
  EXPECT_GT(fold.rollups, 1000);
  const auto& stalls = fold.history().stalls();
  ASSERT_EQ(stalls.size(), 2U);
  EXPECT_NEAR(stalls[0].end - stalls[0].begin, 12 * kHour, 3 * kTick);
  EXPECT_NEAR(stalls[1].end - stalls[1].begin, 8 * kHour, 3 * kTick);
}

}  // namespace
}  // namespace rv
