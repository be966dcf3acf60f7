#include "probes/linux/memory/measurement_schedule.hpp"

#include <gtest/gtest.h>

namespace rv {
namespace {

TEST(MemorySchedule, MeasuresOnceMoreWhenSmallChangesAfterABurstEnd) {
  memory::MeasurementSchedule schedule;
  Nanos now = 0;
  const auto count_measurements = [&](int ticks, double changed_share) {
    int count = 0;
    for (int tick = 0; tick < ticks; ++tick) {
      schedule.advance(now += 100 * kMillisecond, 25, changed_share);
      if (!schedule.is_due(MemoryKind::Anonymous, {{0.06, 0.06, 0.06, 0.06}, true})) continue;
      schedule.begin(MemoryKind::Anonymous);
      schedule.spend(MemoryKind::Anonymous, 10 * kMillisecond);
      ++count;
    }
    return count;
  };
  schedule.advance(now, 25, 1);
  schedule.spend(MemoryKind::Shared, 250 * kMillisecond);
  EXPECT_EQ(count_measurements(10, 0.01), 1);
  EXPECT_EQ(count_measurements(15, 0), 1);
}

// A job whose page faults leave much doubt at every tick, of which little is likely to be true.
class ChurningJob : public testing::Test {
 protected:
  int measurements_in(int seconds, double corrected_share, double likely = 0.001) {
    int count = 0;
    for (int tick = 0; tick < 10 * seconds; ++tick) {
      schedule.advance(now += 100 * kMillisecond, processes, 0.001);
      if (!schedule.is_due(MemoryKind::Anonymous, {{0, likely, 0.5, 0.5}, true})) continue;
      schedule.begin(MemoryKind::Anonymous);
      schedule.spend(MemoryKind::Anonymous, 10 * kMillisecond);
      schedule.end(MemoryKind::Anonymous, corrected_share);
      ++count;
    }
    return count;
  }

  void reach_long_pause() {
    schedule.advance(now, processes, 1);
    measurements_in(60, 0);
    for (int second = 0; second < 30 && measurements_in(1, 0) == 0;) ++second;
    ASSERT_EQ(measurements_in(3, 0), 0);
  }

  memory::MeasurementSchedule schedule;
  std::size_t processes = 5;
  Nanos now = 0;
};

TEST_F(ChurningJob, IsMeasuredLessOftenWhileThatChangesNothing) {
  const int when_wrong = measurements_in(120, 0.02);
  const int when_right = measurements_in(120, 0);
  EXPECT_LT(when_right, when_wrong / 2);
  EXPECT_GE(when_right, 120 / 30);
}

TEST_F(ChurningJob, IsMeasuredAtOnceAfterAFork) {
  reach_long_pause();
  ++processes;
  EXPECT_GT(measurements_in(1, 0), 0);
}

TEST_F(ChurningJob, IsMeasuredAtOnceAfterASmallBurst) {
  reach_long_pause();
  schedule.advance(now += 100 * kMillisecond, processes, 0.005);
  EXPECT_GT(measurements_in(1, 0), 0);
}

TEST_F(ChurningJob, IsMeasuredAtOnceWhenCopiesBecomeLikely) {
  reach_long_pause();
  EXPECT_GT(measurements_in(1, 0, /*likely=*/0.02), 0);
}

TEST(MemorySchedule, BorrowsALimitedTimeForAJobThatRestsAtAPossiblePeak) {
  const auto is_due = [](Nanos spent, Nanos rest, bool may_raise_peak) {
    memory::MeasurementSchedule schedule;
    schedule.advance(0, 25, 1);
    schedule.spend(MemoryKind::Shared, spent);
    schedule.advance(rest, 25, 0);
    return schedule.is_due(MemoryKind::Anonymous, {{0.06, 0.06, 0.06, 0.06}, may_raise_peak});
  };
  EXPECT_TRUE(is_due(450 * kMillisecond, 1500 * kMillisecond, true));
  EXPECT_FALSE(is_due(450 * kMillisecond, 1500 * kMillisecond, false));
  EXPECT_FALSE(is_due(450 * kMillisecond, kSecond, true));
  EXPECT_FALSE(is_due(650 * kMillisecond, 5 * kSecond, true));
}

TEST(MemorySchedule, PutsOffADoubtAboutFilesThatIsSmallBesideTheJob) {
  memory::MeasurementSchedule schedule;
  schedule.advance(kSecond, 9, 0);
  schedule.begin(MemoryKind::File);
  const auto is_due = [&](bool is_small) {
    return schedule.is_due(MemoryKind::File,
                           {.doubt = {1, 1, 1, 1}, .is_small_beside_job = is_small});
  };
  schedule.advance(10 * kSecond, 9, 0);
  EXPECT_TRUE(is_due(false));
  EXPECT_FALSE(is_due(true));
  schedule.advance(70 * kSecond, 9, 0);
  EXPECT_TRUE(is_due(true));
}

}  // namespace
}  // namespace rv
