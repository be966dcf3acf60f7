#include "analysis/live/live_run.hpp"

#include <gtest/gtest.h>

#include "analysis/subject_fold.hpp"
#include "support/made_run.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

using enum Metric;
using test::MadeRun;
using test::readings_of;

TEST(Trail, StaysSmallOverADayAndKeepsAnOldPeakAndRecentDetail) {
  constexpr int kSeconds = 86'400;
  Trail trail(/*keeps_peaks=*/true);
  for (int second = 1; second <= kSeconds; ++second)
    trail.add(second * kSecond, kSecond, second == 1000 ? 99 : second % 7);
  EXPECT_LT(trail.size(), 2000U);
  const auto whole = trail.slots({0, kSeconds * kSecond}, 4);
  EXPECT_EQ(whole, (std::vector<std::optional<double>>{99, 6, 6, 6}));
  const auto recent = trail.slots({(kSeconds - 2) * kSecond, (kSeconds + 1) * kSecond}, 3);
  EXPECT_EQ(recent, (std::vector<std::optional<double>>{5, 6, std::nullopt}));
}

// Memory is the number of seconds that have passed, and there are two steps in each.
void write_ramp(const std::string& directory, int seconds) {
  MadeRun run(directory);
  run.tick(readings_of({{Steps, 0}}), 0);
  for (int second = 1; second <= seconds; ++second)
    run.tick(readings_of({{MemoryBytes, second}, {Steps, 2 * second}}));
  ASSERT_TRUE(run.finish());
}

TEST(Present, DrawsTheMiddleOfALongRunFromRollups) {
  const test::ScratchFolder folder;
  write_ramp(folder.path(), 3600);
  SubjectFold fold;
  Present present(kForever, fold);
  read_recording(open_run({.run = folder.path()}).recordings.front(), present);
  const Window whole{MadeRun::kBegan, MadeRun::kBegan + 3600 * kSecond};
  const Trail& memory = *present.trail(kJobSubject, MemoryBytes);
  EXPECT_LT(memory.size(), 1000U);
  // A point that straddles the middle belongs to both halves.
  EXPECT_NEAR(memory.slots(whole, 2).front().value(), 1800, 10);
  EXPECT_EQ(memory.slots(whole, 2).back(), 3600);
  for (const auto& rate : present.trail(kJobSubject, Steps)->slots(whole, 6))
    EXPECT_NEAR(rate.value(), 2, 1e-9);
}

TEST(LiveRun, ShowsAnEarlierMomentInDetail) {
  const test::ScratchFolder folder;
  write_ramp(folder.path(), 1800);
  const LiveRun run({.run = folder.path(), .until = 1510 * kSecond});
  const LiveRecording& host = run.tasks().front();
  EXPECT_FALSE(host.is_over());
  EXPECT_EQ(host.present().latest(kJobSubject, MemoryBytes), 1510);
  const Nanos end = host.covered().end;
  const Trail& memory = *host.present().trail(kJobSubject, MemoryBytes);
  EXPECT_EQ(memory.slots({end - 100 * kSecond, end}, 100).front(), 1411);
}

TEST(LiveRun, MovesOnToANewAttemptUnlessOneWasAskedFor) {
  const test::ScratchFolder folder;
  write_ramp(folder.path(), 10);
  LiveRun latest({.run = folder.path()});
  LiveRun first({.run = folder.path(), .attempt = 1});
  write_ramp(folder.path(), 20);
  latest.update();
  first.update();
  EXPECT_EQ(latest.summary().duration_seconds, 20);
  EXPECT_EQ(first.summary().duration_seconds, 10);
}

}  // namespace
}  // namespace rv
