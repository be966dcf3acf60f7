// When rounds are taken, and how a runnable thread's time is divided.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "model/format.hpp"
#include "probes/python/round_schedule.hpp"
#include "probes/python/threads/sched_state_poller.hpp"
#include "support/scratch_folder.hpp"

namespace rv::python {
namespace {

using enum RoundKind;

constexpr Nanos kOneThread = 60 * kMicrosecond;
constexpr Nanos kWeek = 7 * 24 * 3600 * kSecond;

struct Outcome {
  double rounds = 0;
  double full_rounds = 0;
  double share_of_a_core = 0;
};

// For a job that keeps moving. Without `cost_of_leads`, all its threads lead.
Outcome simulate(std::optional<double> rate_hz, Nanos cost, Nanos length,
                 std::optional<Nanos> cost_of_leads = {}) {
  RoundSchedule schedule(rate_hz, 1);
  schedule.note_whether_all_lead(!cost_of_leads);
  Outcome outcome;
  RoundSchedule::Round round{0, AllThreads};
  for (Nanos age = 0; age < length; age += round.interval) {
    const Nanos spent = round.kind == AllThreads ? cost : cost_of_leads.value();
    if (schedule.wants_cost(round.kind)) schedule.add_cost(round.kind, spent);
    ++outcome.rounds;
    outcome.full_rounds += round.kind == AllThreads ? 1 : 0;
    outcome.share_of_a_core += static_cast<double>(spent) / length;
    schedule.note_move_of_lead(age);
    round = schedule.next_round(age);
  }
  return outcome;
}

RoundSchedule with_costs(Nanos of_all, std::optional<Nanos> of_leads = {}) {
  RoundSchedule schedule({}, 1);
  schedule.note_whether_all_lead(!of_leads);
  for (int round = 0; round < 1000; ++round) {
    schedule.add_cost(AllThreads, of_all);
    if (of_leads) schedule.add_cost(LeadThreads, *of_leads);
  }
  return schedule;
}

TEST(RoundSchedule, ByDefaultFiveSecondsGiveHundredsOfRounds) {
  EXPECT_NEAR(simulate({}, kOneThread, 5 * kSecond).rounds, 500, 25);
}

TEST(RoundSchedule, ByDefaultAWeekIsCheapAndStillSampledEverySecond) {
  const Outcome week = simulate({}, kOneThread, kWeek);
  EXPECT_LT(week.share_of_a_core, 0.0002);
  EXPECT_GT(week.rounds, to_seconds(kWeek));
}

TEST(RoundSchedule, CostlyRoundsLowerTheDefaultRate) {
  for (const Nanos cost : {kMillisecond, 5 * kMillisecond}) {
    EXPECT_LT(simulate({}, cost, 5 * kSecond).share_of_a_core, 0.04) << cost;
    EXPECT_LT(simulate({}, cost, 3600 * kSecond).share_of_a_core, 0.0025) << cost;
  }
}

TEST(RoundSchedule, TheDefaultRateDropsNoFurtherThanTheBudgetNeeds) {
  // A round of 200 deep threads costs about a millisecond.
  RoundSchedule schedule = with_costs(kMillisecond);
  const auto seconds_at = [&](Nanos age) {
    schedule.note_activity(age);
    return 1 / schedule.rates(age).rounds;
  };
  EXPECT_NEAR(seconds_at(6 * kSecond), 0.137, 0.001);
  schedule.note_process_count(3);
  EXPECT_NEAR(seconds_at(6 * kSecond), 0.172, 0.001);
  EXPECT_NEAR(seconds_at(30 * kSecond), 0.172, 0.001);
  EXPECT_NEAR(seconds_at(90 * kSecond), 0.515, 0.001);
  // The resource samples of many processes take more of the whole budget.
  schedule.note_process_count(17);
  EXPECT_NEAR(seconds_at(6 * kSecond), 0.229, 0.001);
}

TEST(RoundSchedule, LeadsAreReadMoreOftenWithinTheSameBudget) {
  const Outcome alike = simulate({}, kMillisecond, 30 * kSecond);
  const Outcome apart = simulate({}, kMillisecond, 30 * kSecond, 100 * kMicrosecond);
  EXPECT_GT(apart.rounds, 4 * alike.rounds);
  EXPECT_GT(apart.full_rounds, alike.rounds / 3);
  EXPECT_LE(apart.share_of_a_core, alike.share_of_a_core);
}

TEST(RoundSchedule, EveryRoundReadsAllThreadsIfTheRateIsFixedOrTheBudgetAllows) {
  const Outcome fixed = simulate(1000, kMillisecond, 30 * kSecond, 100 * kMicrosecond);
  EXPECT_EQ(fixed.full_rounds, fixed.rounds);
  const Outcome cheap = simulate({}, 40 * kMicrosecond, 30 * kSecond, 10 * kMicrosecond);
  EXPECT_EQ(cheap.full_rounds, cheap.rounds);
}

TEST(RoundSchedule, OnceTheLeadsAreStuckTheOtherThreadsGetTheWholeBudget) {
  RoundSchedule schedule = with_costs(kMillisecond, 100 * kMicrosecond);
  schedule.note_move_of_lead(10 * kSecond);
  schedule.note_activity(20 * kSecond);
  const auto [rounds, full_rounds] = schedule.rates(20 * kSecond);
  EXPECT_EQ(rounds, full_rounds);
  EXPECT_NEAR(1 / rounds, 0.137, 0.001);
}

TEST(RoundSchedule, LeadsThatWereCostlyAreTriedAgain) {
  RoundSchedule schedule = with_costs(kMillisecond, kMillisecond);
  int rounds = 0;
  while (rounds < 100 && schedule.next_round(0).kind == AllThreads) ++rounds;
  EXPECT_GT(rounds, 5);
  EXPECT_LT(rounds, 100);
}

TEST(RoundSchedule, ASleepingJobIsSampledDownToOnceASecondUntilItWakes) {
  RoundSchedule schedule = with_costs(kOneThread);
  EXPECT_FALSE(schedule.is_resting(300 * kMillisecond));
  EXPECT_TRUE(schedule.is_resting(20 * kSecond));
  EXPECT_EQ(schedule.rates(16 * kSecond).rounds, 2);
  EXPECT_EQ(schedule.rates(600 * kSecond).rounds, 1);
  EXPECT_FALSE(schedule.is_held_back(20 * kSecond));
  schedule.note_activity(20 * kSecond);
  EXPECT_EQ(schedule.rates(20 * kSecond).rounds, 50);
}

// Returns the share of time that rounds give to the work of a thread that sleeps and works in turn.
double share_of_work(Nanos sleep, Nanos work, bool is_lead) {
  RoundSchedule schedule = with_costs(kMillisecond, 100 * kMicrosecond);
  constexpr Nanos kAge = 10 * kSecond;
  constexpr Nanos kLength = 20'000 * kSecond;
  bool works = false;
  Nanos worked = 0;
  Nanos last_move = 0;
  for (Nanos now = 0; now < kLength;) {
    schedule.note_move_of_lead(is_lead ? kAge - (now - last_move) : kAge);
    const auto [interval, kind] = schedule.next_round(kAge);
    if (kind == LeadThreads) schedule.add_cost(kind, 100 * kMicrosecond);
    now += interval;
    const bool worked_before = works;
    if (is_lead || kind == AllThreads) works = now % (sleep + work) >= sleep;
    if (works || worked_before) last_move = now;
    worked += works ? interval : 0;
  }
  return static_cast<double>(worked) / kLength;
}

TEST(RoundSchedule, SharesOfTimeSurviveSkippedRoundsAndPauses) {
  for (const bool is_lead : {false, true}) {
    for (const Nanos work : {3 * kMillisecond, 70 * kMillisecond, kSecond, 10 * kSecond}) {
      EXPECT_NEAR(share_of_work(9 * work, work, is_lead), 0.1, is_lead ? 0.015 : 0.005) << work;
    }
  }
}

TEST(RoundSchedule, AFixedRateHoldsAtAnyAgeUntilItWouldTakeAQuarterOfACore) {
  EXPECT_NEAR(simulate(1000, kOneThread, 600 * kSecond).rounds, 600'000, 3'000);
  EXPECT_NEAR(simulate(0.5, kOneThread, 3600 * kSecond).rounds, 1800, 50);
  EXPECT_NEAR(simulate(1000, 5 * kMillisecond, 600 * kSecond).share_of_a_core, 0.25, 0.01);
}

TEST(RoundSchedule, RoundsFallEvenlyOnEveryPartOfAPeriodicJob) {
  for (const Nanos period : {5 * kMillisecond, 10 * kMillisecond, 20 * kMillisecond}) {
    RoundSchedule schedule(100, 1);
    std::array<int, 10> tenths{};
    Nanos now = 0;
    for (int round = 0; round < 20'000; ++round) {
      now += schedule.next_round(now).interval;
      ++tenths[now % period * 10 / period];
    }
    EXPECT_GT(std::ranges::min(tenths), 1800) << period;
    EXPECT_LT(std::ranges::max(tenths), 2200) << period;
  }
}

TEST(CpuWaitLabeller, SamplesLabelledAsWaitingAddUpToTheKernelsCount) {
  constexpr Nanos kSpan = 10 * kMillisecond;
  for (const int percent : {0, 10, 50, 90}) {
    CpuWaitLabeller labeller;
    int waiting = 0;
    for (int round = 0; round < 100; ++round) {
      labeller.add_wait(kSpan * percent / 100);
      waiting += labeller.label_runnable(kSpan, false) == RunState::WaitingForCpu ? 1 : 0;
    }
    EXPECT_NEAR(waiting, percent, 1);
  }
}

TEST(CpuWaitLabeller, AWaitSeenWhileItLastedIsNotCountedAgainWhenTheKernelReportsIt) {
  constexpr Nanos kSpan = 10 * kMillisecond;
  CpuWaitLabeller labeller;
  for (int round = 0; round < 5; ++round) {
    EXPECT_EQ(labeller.label_runnable(kSpan, true), RunState::WaitingForCpu);
  }
  labeller.add_wait(5 * kSpan);
  EXPECT_EQ(labeller.label_runnable(kSpan, false), RunState::Running);
}

TEST(SchedStatePoller, ABusyThreadThatBlocksWithTheGilIsSeenWithin80Milliseconds) {
  constexpr Nanos kSpan = 10 * kMillisecond;
  const test::ScratchFolder thread({{"stat", "7 (python) R 1"}});
  SchedStatePoller with_gil(thread.path());
  SchedStatePoller without_gil(thread.path());
  Nanos now = 0;
  while (now < kSecond) {
    thread.write("schedstat", format("{} 0 1", now += kSpan));
    with_gil.poll(now, kSpan, false);
    without_gil.poll(now, kSpan, false);
  }
  EXPECT_TRUE(with_gil.is_busy());

  thread.write("stat", "7 (python) S 1");
  without_gil.poll(now + kSpan, kSpan, false);
  EXPECT_EQ(without_gil.state(), RunState::Sleeping);
  with_gil.poll(now + kSpan, kSpan, true);
  EXPECT_EQ(with_gil.state(), RunState::Running) << "it should not have asked the kernel";
  with_gil.poll(now + 80 * kMillisecond, kSpan, true);
  EXPECT_EQ(with_gil.state(), RunState::Sleeping);
  EXPECT_FALSE(with_gil.is_busy());
}

}  // namespace
}  // namespace rv::python
