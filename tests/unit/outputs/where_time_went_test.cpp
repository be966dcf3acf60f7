#include <gtest/gtest.h>

#include "analysis/compare/comparison.hpp"
#include "analysis/stacks/python_paths.hpp"
#include "outputs/text/pages.hpp"
#include "outputs/text/summary.hpp"
#include "outputs/text/time_budget.hpp"
#include "support/made_stacks.hpp"
#include "support/scratch_folder.hpp"

namespace rv {
namespace {

using Script = std::function<void(test::MadeStacks&)>;
using Stack = std::vector<std::string>;

constexpr int kMainThread = 10;

std::string of_torch(const std::string& name, const std::string& path) {
  return name + " /env/lib/python3.12/site-packages/torch/" + path;
}

std::string of_python(const std::string& name, const std::string& path) {
  return name + " /usr/lib/python3.12/" + path;
}

void spend(test::MadeStacks& run, int seconds, const Stack& stack) {
  run.enter(kMainThread, stack);
  run.pass(seconds);
}

// Runs of spaces become one, so that a test does not depend on the widths of columns.
testing::AssertionResult says(std::string text, std::string_view part) {
  const auto twice = [](char one, char next) { return one == ' ' && next == ' '; };
  text.erase(std::unique(text.begin(), text.end(), twice), text.end());
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no \"" << part << "\" in\n" << text;
}

class WhereTimeWent : public testing::Test {
 protected:
  rv::Run record(const Script& script) {
    const std::string directory = folder_.path() + "/run" + std::to_string(++runs_);
    test::MadeStacks run(directory);
    run.start(kMainThread);
    script(run);
    EXPECT_TRUE(run.finish());
    return open_run({.run = directory});
  }

  // Each step takes 4 s in backward passes, and some seconds at each of the lines that follow.
  rv::Run record_training(int steps, const std::vector<std::pair<int, Stack>>& rest) {
    return record([&](test::MadeStacks& run) {
      using test::readings_of;
      constexpr SubjectId kStepper = 900;
      run.describe({.id = kStepper, .info = StepperInfo{2 * kMainThread}});
      run.sample({kStepper, run.now(), 0, readings_of({{Metric::Steps, 0}})});
      spend(run, 20, {"<module> t.py@2", "_find_and_load <frozen importlib._bootstrap>"});
      for (int step = 1; step <= steps; ++step) {
        const Nanos began = run.now();
        spend(run, 4, {"<module> t.py@50", "main t.py@20", of_torch("backward", "_tensor.py")});
        for (const auto& [seconds, stack] : rest) spend(run, seconds, stack);
        run.sample({kStepper, run.now(), kMicrosecond,
                    readings_of({{Metric::Steps, step},
                                 {Metric::StepTime, to_seconds(run.now() - began)}})});
      }
    });
  }

  // The seconds that the summary gives to each function of a job whose main thread only waits.
  std::map<std::string, double> seconds_of_threads(const Script& script) {
    const Summary summary = summarize(record([&](test::MadeStacks& run) {
      run.enter(kMainThread, {"<module> s.py"}, RunState::Sleeping);
      script(run);
    }));
    text_ = hot_functions_as_text(summary);
    std::map<std::string, double> seconds;
    for (const HotFunction& hot : summary.stacks.other_threads.functions)
      seconds[hot.function.name] = to_seconds(hot.spent.time);
    return seconds;
  }

  const std::string& text() const { return text_; }

 private:
  test::ScratchFolder folder_;
  int runs_ = 0;
  std::string text_;
};

Stack loading(int line) {
  return {"<module> t.py@50", "main t.py@" + std::to_string(line),
          of_torch("__next__", "utils/data/dataloader.py")};
}

TEST_F(WhereTimeWent, TheBudgetAndTheTableBelowItShareOneDenominator) {
  const Summary summary = summarize(record_training(
      8, {{3, loading(18)}, {2, {"<module> t.py@50", "mix t.py@7"}}, {1, {"<module> t.py@51"}}}));
  const std::string budget = time_budget_as_text(summary);
  EXPECT_TRUE(says(budget, "Training (=) took 32% of the trainer's time\n |backward====="));
  EXPECT_TRUE(says(budget, "data 24% 24.0 s in `main` (t.py:18), calling `torch.__next__`"));
  EXPECT_TRUE(says(budget, "start-up 20% 20.0 s at t.py:2"));
  EXPECT_TRUE(says(budget, "other 24% 24.0 s mostly in `mix` (t.py:7)"));
  const std::string table = hot_functions_as_text(summary);
  EXPECT_TRUE(says(table, "mix t.py:7 16% -\n <module> t.py:51 8% -"));
  EXPECT_FALSE(says(table, "main"));
  EXPECT_EQ(time_budget_in_brief(summary.time_budget),
            "training 32%, data 24%, other 24%, start-up 20%");
}

TEST_F(WhereTimeWent, AFunctionHasOneRowAndALineOnlyItsOwnShare) {
  const Summary summary = summarize(record([](test::MadeStacks& run) {
    spend(run, 31, {"<module> hf.py@25", of_python("loads", "json/__init__.py")});
    spend(run, 30, {"<module> hf.py@26", of_python("dumps", "json/__init__.py")});
    spend(run, 29, {"<module> hf.py@27"});
    spend(run, 10, {"<module> hf.py@28", "tidy hf.py@9"});
  }));
  EXPECT_EQ(time_budget_as_text(summary), "");
  const std::string table = hot_functions_as_text(summary);
  EXPECT_TRUE(
      says(table, "<module> hf.py 90% - 31% at line 25, calling json.loads\n tidy hf.py:9 10%"));
  EXPECT_EQ(std::ranges::count(table, '\n'), 3);
}

TEST_F(WhereTimeWent, ThreadsThatServeCountWhileTheyWaitButNotWhileTheyAreIdle) {
  const std::string thread = of_python("Thread.run", "threading.py");
  const std::vector<Stack> ways_to_serve{
      {thread, of_python("_WorkItem.run", "concurrent/futures/thread.py")},
      {thread, of_python("finish_request", "socketserver.py")},
      {thread}};
  for (const Stack& outer : ways_to_serve) {
    const auto seconds = seconds_of_threads([&](test::MadeStacks& run) {
      const auto all_enter = [&](const Stack& inner, RunState state, int time) {
        Stack stack = outer;
        stack.insert(stack.end(), inner.begin(), inner.end());
        for (int tid = 11; tid <= 18; ++tid) run.enter(tid, stack, state);
        run.pass(time);
      };
      for (int tid = 11; tid <= 20; ++tid) run.start_thread(kMainThread, tid, "");
      run.enter(19, {thread, "beat s.py"}, RunState::Sleeping);
      run.enter(20, {outer.back(), "listen s.py", of_python("accept", "socket.py")},
                RunState::Sleeping);
      all_enter({"handle s.py@3", "fetch s.py"}, RunState::Sleeping, 50);
      all_enter({"handle s.py@4", "infer s.py"}, RunState::Running, 2);
      all_enter({of_python("get", "queue.py")}, RunState::Sleeping, 30);
    });
    EXPECT_EQ(seconds, (std::map<std::string, double>{{"fetch", 400}, {"infer", 16}}));
    EXPECT_TRUE(says(text(), "Time in 8 working threads on CPU waiting\n fetch s.py:1 - 96%"));
  }
}

TEST_F(WhereTimeWent, AQueuesOnlyConsumerWorksAndParkedThreadsDoNot) {
  const auto seconds = seconds_of_threads([](test::MadeStacks& run) {
    for (int tid = 11; tid <= 14; ++tid) run.start_thread(kMainThread, tid, "");
    for (int tid = 12; tid <= 14; ++tid) run.enter(tid, {"park s.py"}, RunState::Sleeping);
    run.enter(11, {"consume s.py@2", of_python("get", "queue.py")}, RunState::Sleeping);
    run.pass(30);
    run.enter(11, {"consume s.py@3", "upload s.py"}, RunState::Sleeping);
    run.pass(10);
  });
  EXPECT_EQ(seconds, (std::map<std::string, double>{{"upload", 10}}));
}

TEST_F(WhereTimeWent, CompareNamesTheActivityAndTheLineThatChanged) {
  const Comparison comparison =
      compare(record_training(300, {{1, loading(18)}}), record_training(200, {{3, loading(18)}}));
  ASSERT_EQ(comparison.activities.size(), 3U);
  for (const auto& [use, is_per_step, seconds] : comparison.activities) {
    EXPECT_EQ(is_per_step, use != TimeUse::StartUp);
    EXPECT_NEAR(*seconds.difference(), use == TimeUse::Data ? 2 : 0, 1e-6);
    EXPECT_EQ(seconds.exceeds_noise(), use == TimeUse::Data);
  }
  const std::string shown = comparison_as_text(comparison);
  EXPECT_TRUE(says(shown, "Time budget, per step\n data 1.00 s 3.00 s +2.00 s"));
  // Line 20 is the busiest in both.
  EXPECT_TRUE(says(shown, "main t.py 5.00 s 7.00 s"));
  EXPECT_TRUE(says(shown, "line 18 1.00 s 3.00 s +2.00 s\n"));
}

TEST_F(WhereTimeWent, CompareSeesThatAPhaseCameLessOften) {
  const auto evaluating = [&](int times) {
    return record([&](test::MadeStacks& run) {
      constexpr SubjectId kPhase = 900;
      run.describe({.id = kPhase, .info = PhaseInfo{.name = "evaluate"}});
      for (int second = 0; second <= 100; ++second) {
        const int count = second * times / 100;
        run.tick(test::readings_of({{Metric::CpuTime, second}}), second > 0 ? kSecond : 0, [&] {
          run.sample(
              {kPhase, run.now(), 0,
               test::readings_of({{Metric::PhaseCount, count}, {Metric::PhaseTime, 0.1 * count}})});
        });
      }
    });
  };
  const Comparison comparison = compare(evaluating(50), evaluating(10));
  ASSERT_EQ(comparison.phases.size(), 1U);
  EXPECT_FALSE(comparison.phases[0].seconds.exceeds_noise());
  EXPECT_EQ(comparison.phases[0].total_seconds.verdict, Change::Verdict::Lower);
  const std::string shown = comparison_as_text(comparison);
  EXPECT_TRUE(says(shown, "count 50 10 -40 ±1 5.0x lower\n in all 5.00 s 1.00 s -4.00 s"));
}

TEST(PairedLines, ALineThatOnlyMovedHasNotChanged) {
  const auto changed = [](const std::vector<LineTime>& before, const std::vector<LineTime>& after) {
    std::vector<int> lines;
    for (const LineChange& one : pair_lines(before, after)) {
      if (one.before != one.after) lines.push_back(one.is_gone ? -one.line : one.line);
    }
    return lines;
  };
  const std::vector<LineTime> old{{5, 1, "", 10}, {6, 2, "", 1}};
  EXPECT_EQ(changed(old, {{5, 1, "", 4}, {6, 2, "", 10}, {7, 3, "", 1}}), std::vector{5});
  EXPECT_EQ(changed(old, {{25, 1, "", 10}, {26, 2, "", 10}}), std::vector{26});
  EXPECT_EQ(changed({{5, 1, "fit", 9}, {6, 2, "save", 1}}, {{5, 1, "save", 1}}), std::vector{-5});
  EXPECT_EQ(changed({{5, 1, "fit", 9}}, {{5, 1, "save", 9}, {6, 2, "fit", 9}}), std::vector{5});
}

TEST_F(WhereTimeWent, ANotebooksCellIsShownAsOne) {
  const Summary summary = summarize(record(
      [](test::MadeStacks& run) { spend(run, 5, {"fit /tmp/ipykernel_71/1024946040.py@3"}); }));
  EXPECT_TRUE(says(hot_functions_as_text(summary), "fit <cell 1024946040>:3 100%"));
  EXPECT_EQ(shown_file("<ipython-input-3-9f2c>"), "<cell In[3]>");
  EXPECT_EQ(shown_path("/tmp/ipython-input-77.py"), "<cell 77>");
  EXPECT_EQ(shown_file("/data/2024.py"), "2024.py");
  EXPECT_EQ(shown_file("/env/site-packages/ipykernel_launcher.py"), "ipykernel_launcher.py");
}

}  // namespace
}  // namespace rv
