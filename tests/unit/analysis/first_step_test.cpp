#include "analysis/pipeline/first_step.hpp"

#include <gtest/gtest.h>

#include "analysis/pipeline/summary.hpp"
#include "support/made_run.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

// Ten minutes, with one trial pass at 20 s, and a step in each second from `first` on.
void write_late_steps(const std::string& directory, int first) {
  constexpr SubjectId kTrial = 5;
  constexpr SubjectId kLoop = 6;
  test::MadeRun run(directory);
  const auto count = [&](SubjectId id, StepperInfo::Source source, int steps) {
    if (steps == 1) {
      run.describe({.id = id, .began = run.now(), .info = StepperInfo{kNoSubject, source}});
      run.sample({id, run.now(), 0, test::readings_of({{Metric::Steps, 0}})});
    }
    run.sample({id, run.now(), 0, test::readings_of({{Metric::Steps, steps}})});
  };
  for (int second = 1; second <= 600; ++second) {
    run.tick(test::readings_of({{Metric::CpuTime, second}}), kSecond, [&] {
      if (second == 20) count(kTrial, StepperInfo::Source::Backward, 1);
      if (second >= first) count(kLoop, StepperInfo::Source::Marks, second - first + 1);
    });
  }
  ASSERT_TRUE(run.finish());
}

TEST(FirstStep, ItIsFoundAnywhereInAChunkAndATrialPassDoesNotCount) {
  for (const int first : {30, 239, 240, 241, 242, 590}) {
    const test::ScratchFolder folder;
    write_late_steps(folder.path(), first);
    const Summary summary =
        summarize(open_window({.run = folder.path(), .since_first_step = true}));
    EXPECT_EQ(summary.start_seconds, first - 1);
    EXPECT_EQ(summary.steps.count, 601 - first);
  }
}

}  // namespace
}  // namespace rv
