#include "analysis/compare/comparison.hpp"

#include <gtest/gtest.h>

#include <random>

#include "support/made_run.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

using enum Metric;
using enum Change::Verdict;
using test::readings_of;

// One thread that steps, with a fifth of its time in `load` and the rest in `train`.
struct Job {
  int seconds = 100;
  double step_seconds = 0.1;
  double jitter = 0.02;
  double load_share = 0.2;
  double cores = 1;  // It waits for a CPU for the rest of the time.
  double other_cores = 0;
  double memory = 1e9;
  unsigned seed = 1;
  std::string folder = "/a";
  StepperInfo::Source source = StepperInfo::Source::Marks;
};

void write(const std::string& directory, const Job& job) {
  constexpr SubjectId kProcess = 4;
  constexpr SubjectId kThread = 5;
  constexpr SubjectId kStepper = 6;
  test::MadeRun run(directory);
  run.describe({.id = kHostSubject, .info = HostInfo{}});
  run.describe({.id = kProcess, .info = ProcessInfo{.pid = 7}});
  run.describe({.id = kThread, .info = ThreadInfo{kProcess, 7}});
  run.describe({.id = kStepper, .info = StepperInfo{kProcess, job.source}});
  run.sample({kStepper, run.now(), 0, readings_of({{Steps, 0}})});
  run.tick(readings_of({{CpuTime, 0}}), 0);
  StackTable table;
  const StackId load = table.push(kEmptyStack, table.intern({"load", job.folder + "/t.py"}), 3);
  const StackId train = table.push(kEmptyStack, table.intern({"train", job.folder + "/t.py"}), 9);
  std::mt19937 random(job.seed);
  std::normal_distribution<double> jitter(1, job.jitter);
  double steps = 0;
  for (int second = 1; second <= job.seconds; ++second) {
    const Readings own = readings_of({{CpuTime, job.cores * second},
                                      {CpuCores, job.cores},
                                      {CpuWaitCores, 1 - job.cores},
                                      {MemoryBytes, job.memory}});
    run.tick(own, kSecond, [&] {
      const auto in_load = static_cast<Nanos>(job.load_share * kSecond);
      for (const auto& [stack, span] : {std::pair{load, in_load}, {train, kSecond - in_load}}) {
        const ThreadState state{kThread, stack, RunState::Running};
        run.stacks({run.now(), span, &table, {&state, 1}});
      }
      const double time = job.step_seconds * std::abs(jitter(random));
      steps += 1 / job.step_seconds;
      run.sample(
          {kStepper, run.now(), kMicrosecond, readings_of({{Steps, steps}, {StepTime, time}})});
      run.sample(
          {kHostSubject, run.now(), kSecond,
           readings_of({{HostCpus, 2}, {HostCpuPercent, 50 * (job.cores + job.other_cores)}})});
    });
  }
  ASSERT_TRUE(run.finish());
}

Comparison compare_jobs(const Job& before, const Job& after) {
  const test::ScratchFolder folder;
  write(folder.path() + "/before", before);
  write(folder.path() + "/after", after);
  return compare(open_run({.run = folder.path() + "/before"}),
                 open_run({.run = folder.path() + "/after"}));
}

const Change& figure(const Comparison& comparison, std::string_view key) {
  return std::ranges::find(comparison.figures, key, &Comparison::Figure::key)->change;
}

TEST(Comparison, TheSameChangeShowsInASteadyJobAndNotInARestlessOne) {
  const Comparison steady = compare_jobs({}, {.step_seconds = 0.115, .seed = 2});
  EXPECT_EQ(figure(steady, "step_seconds").verdict, Higher);
  EXPECT_EQ(figure(steady, "peak_memory_bytes").verdict, WithinNoise);
  EXPECT_EQ(figure(steady, "gpu_energy_joules").verdict, Unknown);
  const Comparison restless =
      compare_jobs({.jitter = 0.5}, {.step_seconds = 0.115, .jitter = 0.5, .seed = 2});
  EXPECT_EQ(figure(restless, "step_seconds").verdict, WithinNoise);
}

TEST(Comparison, StepsOfDifferentSourcesAreNotCompared) {
  const Comparison unlike =
      compare_jobs({}, {.step_seconds = 0.025, .source = StepperInfo::Source::Backward});
  EXPECT_EQ(figure(unlike, "step_seconds").verdict, Unknown);
  EXPECT_FALSE(unlike.functions_are_per_step);
  ASSERT_EQ(unlike.notes.size(), 1U);
  EXPECT_NE(unlike.notes[0].find("(marks, then backward)"), std::string::npos);
}

TEST(Comparison, WaitingBehindOtherWorkIsNoiseButWaitingOnAnIdleHostIsNot) {
  Job slow{.seconds = 200, .step_seconds = 0.2, .cores = 0.5, .other_cores = 1.5};
  const Comparison crowded = compare_jobs({}, slow);
  EXPECT_FALSE(figure(crowded, "step_seconds").exceeds_noise());
  EXPECT_FALSE(figure(crowded, "duration_seconds").exceeds_noise());
  ASSERT_EQ(crowded.notes.size(), 1U);
  EXPECT_NE(crowded.notes[0].find("50% of the second"), std::string::npos);
  slow.other_cores = 0;
  EXPECT_EQ(figure(compare_jobs({}, slow), "step_seconds").verdict, Higher);
}

TEST(Comparison, FunctionsAddUpOverRollupsAndRecordsAndMatchAcrossCheckouts) {
  const Comparison moved =
      compare_jobs({.seconds = 2400}, {.seconds = 2400, .load_share = 0.5, .folder = "/b"});
  ASSERT_EQ(moved.functions.size(), 2U);
  for (const auto& [function, line, seconds] : moved.functions) {
    const bool is_load = function.name == "load";
    EXPECT_NEAR(*seconds.before, is_load ? 480 : 1920, 1e-6);
    EXPECT_NEAR(*seconds.after, 1200, 1e-6);
    EXPECT_EQ(seconds.verdict, is_load ? Higher : Lower);
  }
}

TEST(Comparison, FunctionsArePerStepWhenOneRunDidMoreOfTheSame) {
  const Comparison longer = compare_jobs({}, {.seconds = 300, .seed = 2});
  EXPECT_EQ(figure(longer, "duration_seconds").verdict, Higher);
  EXPECT_EQ(figure(longer, "step_seconds").verdict, WithinNoise);
  ASSERT_TRUE(longer.functions_are_per_step);
  ASSERT_EQ(longer.functions.size(), 2U);
  for (const auto& one : longer.functions) EXPECT_NEAR(*one.seconds.difference(), 0, 1e-6);
}

TEST(Comparison, RepeatsShowAChangeThatTwoRunsCannot) {
  const test::ScratchFolder folder;
  std::vector<rv::Run> runs;
  for (unsigned seed = 0; seed < 6; ++seed) {
    const bool is_later = seed >= 3;
    const std::string directory = folder.path() + "/" + std::to_string(seed);
    write(directory, {.seconds = seed == 1 ? 200 : 100,
                      .step_seconds = is_later ? 0.106 : 0.1,
                      .load_share = is_later ? 0.26 : 0.2,
                      .seed = seed});
    runs.push_back(open_run({.run = directory}));
  }
  EXPECT_EQ(figure(compare(runs[0], runs[3]), "step_seconds").verdict, WithinNoise);
  const Comparison repeated =
      compare({measure({runs[0], runs[1], runs[2]}), measure({runs[3], runs[4], runs[5]})})
          .comparisons.at(0);
  EXPECT_EQ(figure(repeated, "step_seconds").verdict, Higher);
  EXPECT_EQ(figure(repeated, "peak_memory_bytes").verdict, WithinNoise);
  ASSERT_TRUE(repeated.functions_are_per_step);
  const auto& [function, line, seconds] = repeated.functions.at(0);
  EXPECT_EQ(function.name, "load");
  EXPECT_EQ(seconds.verdict, Higher);
  EXPECT_NEAR(*seconds.before, 0.02, 1e-4);
  EXPECT_NEAR(line.after, 0.26 * 0.106, 1e-4);
}

TEST(Comparison, ABriefRunShowsOnlyAChangeOfTimeThatDwarfsIt) {
  const Comparison far = compare_jobs({}, {.seconds = 3, .memory = 1e6});
  EXPECT_EQ(figure(far, "duration_seconds").verdict, Lower);
  EXPECT_EQ(figure(far, "peak_memory_bytes").verdict, Unknown);
  EXPECT_EQ(figure(compare_jobs({.seconds = 9}, {.seconds = 6}), "duration_seconds").verdict,
            Unknown);
  EXPECT_EQ(figure(compare_jobs({.seconds = 6}, {.seconds = 1}), "duration_seconds").verdict,
            Unknown);
}

}  // namespace
}  // namespace rv
