#include "analysis/pipeline/live_run.hpp"

#include <gtest/gtest.h>

#include "analysis/read/sinks.hpp"
#include "analysis/series/resampler.hpp"
#include "support/made_run.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

using enum Metric;
using test::MadeRun;
using test::readings_of;

Series resampled(const Series& series, Window stretch, Nanos slots) {
  Resampler resampler({stretch.begin, stretch.end, (stretch.end - stretch.begin) / slots});
  for (const Series::Point& point : series.points()) resampler.add(point);
  return resampler.series();
}

TEST(Series, StaysSmallOverADayAndKeepsAnOldPeakAndRecentDetail) {
  constexpr Nanos kDay = 86'400 * kSecond;
  Series series;
  for (Nanos second = 1; second * kSecond <= kDay; ++second) {
    const double value = second == 1000 ? 99 : second % 7;
    series.append_and_thin({{value, 1}, (second - 1) * kSecond, second * kSecond}, 512, kRecent);
  }
  EXPECT_LT(series.points().size(), 2000U);
  const Series halves = resampled(series, {0, kDay}, 2);
  EXPECT_EQ(halves.points()[0].max, 99);
  EXPECT_EQ(halves.points()[1].max, 6);
  EXPECT_EQ(halves.points()[1].min, 0);
  EXPECT_NEAR(halves.points()[1].mean, 3, 0.01);
  const Series recent = resampled(series, {kDay - 2 * kSecond, kDay + kSecond}, 3);
  EXPECT_EQ(recent.points()[0].mean_in_range(), 5);
  EXPECT_EQ(recent.points()[1].mean_in_range(), 6);
  EXPECT_EQ(recent.points()[2].mean_in_range(), std::nullopt);
}

// Memory is the number of seconds that have passed, and there are two steps in each.
void write_ramp(const std::string& directory, int seconds) {
  MadeRun run(directory);
  run.tick(readings_of({{Steps, 0}}), 0);
  for (int second = 1; second <= seconds; ++second)
    run.tick(readings_of({{MemoryBytes, second}, {Steps, 2 * second}}));
  ASSERT_TRUE(run.finish());
}

TEST(LiveState, DrawsTheMiddleOfALongRunFromRollups) {
  const test::ScratchFolder folder;
  write_ramp(folder.path(), 3600);
  SubjectFold fold;
  LiveState state(kForever, fold);
  read_recording(open_run({.run = folder.path()}).recordings.front(), state);
  const Window whole{MadeRun::kBegan, MadeRun::kBegan + 3600 * kSecond};
  const Series& memory = *state.series(kJobSubject, MemoryBytes);
  EXPECT_LT(memory.points().size(), 1000U);
  // A point that straddles the middle belongs to both halves.
  const Series halves = resampled(memory, whole, 2);
  EXPECT_NEAR(halves.points().front().max, 1800, 10);
  EXPECT_EQ(halves.points().back().max, 3600);
  const Series rates = resampled(*state.series(kJobSubject, Steps), whole, 6);
  for (const Series::Point& rate : rates.points()) EXPECT_NEAR(rate.mean, 2, 1e-9);
}

TEST(LiveRun, ShowsAnEarlierMomentInDetail) {
  const test::ScratchFolder folder;
  write_ramp(folder.path(), 1800);
  const LiveRun run({.run = folder.path(), .until = 1510 * kSecond});
  const LiveRecording& host = run.tasks().front();
  EXPECT_FALSE(host.is_over());
  EXPECT_EQ(host.state().latest(kJobSubject, MemoryBytes), 1510);
  const Nanos end = host.covered().end;
  const Series& memory = *host.state().series(kJobSubject, MemoryBytes);
  EXPECT_EQ(resampled(memory, {end - 100 * kSecond, end}, 100).points().front().max, 1411);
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
