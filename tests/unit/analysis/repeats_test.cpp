#include <gtest/gtest.h>

#include <random>

#include "analysis/compare/comparison.hpp"

namespace rv {
namespace {

using enum Change::Verdict;

struct Side {
  int runs = 3;
  double mean = 100;
  double spread = 0.01;  // Between runs, as a share.
};

// The share of seeded trials in which the sides are said to differ.
double share_called_changed(const Side& before, const Side& after) {
  constexpr int kTrials = 5000;
  std::mt19937 random(before.runs * 100 + after.runs);
  const auto draw = [&](const Side& side) {
    std::lognormal_distribution<double> factor(0, side.spread);
    std::vector<Estimate> runs(side.runs);
    for (Estimate& run : runs) run = {side.mean * factor(random), 0.1};
    return runs;
  };
  int changed = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const auto first = draw(before);
    changed += Judge().compare(first, draw(after), Judge::Kind::Time, 0).exceeds_noise() ? 1 : 0;
  }
  return 1.0 * changed / kTrials;
}

TEST(Repeats, TheSameCodeIsRarelyCalledChangedHoweverNoisyTheMachine) {
  for (const auto& [first, second] : {std::pair{2, 2}, {3, 1}, {3, 3}, {5, 2}, {5, 5}, {20, 20}}) {
    for (const double spread : {0.005, 0.03, 0.15})
      EXPECT_LT(share_called_changed({first, 100, spread}, {second, 100, spread}), 0.015);
  }
  EXPECT_LT(share_called_changed({3, 100, 0.02}, {3, 100, 0.06}), 0.03);
  EXPECT_LT(share_called_changed({6, 100, 0.02}, {3, 100, 0.06}), 0.05);
  // The noise that is assumed of two single runs is too little for such a machine.
  EXPECT_GT(share_called_changed({1, 100, 0.15}, {1, 100, 0.15}), 0.5);
}

TEST(Repeats, AChangeOfATenthIsFound) {
  EXPECT_GT(share_called_changed({3, 100, 0.01}, {3, 110, 0.01}), 0.99);
  EXPECT_GT(share_called_changed({3, 100, 0.02}, {3, 110, 0.02}), 0.75);
  EXPECT_GT(share_called_changed({5, 100, 0.03}, {5, 110, 0.03}), 0.88);
  EXPECT_GT(share_called_changed({5, 100, 0.01}, {1, 110, 0.01}), 0.98);
}

TEST(Repeats, TheNoiseIsThatOfStudentsTest) {
  const std::vector<Estimate> before{{98}, {100}, {102}};
  const std::vector<Estimate> after{{108}, {110}, {112}};
  const Change change = Judge().compare(before, after, Judge::Kind::Time, 0);
  EXPECT_EQ(change.verdict, Higher);
  EXPECT_TRUE(change.is_noise_measured);
  EXPECT_NEAR(*change.noise, 7.518, 0.001);
  // The later runs lost a tenth of their time to other work.
  EXPECT_EQ(Judge(0, 0.1).compare(before, after, Judge::Kind::Time, 0).verdict, WithinNoise);
}

TEST(Repeats, TwoRepeatsOnlyWidenTheAssumedNoise) {
  const std::vector<Estimate> after{{125, 1}};
  const auto against = [&](const std::vector<Estimate>& before) {
    return Judge().compare(before, after, Judge::Kind::Time, 0);
  };
  EXPECT_EQ(against({{99, 1}, {101, 1}}).verdict, Higher);
  EXPECT_FALSE(against({{99, 1}, {101, 1}}).is_noise_measured);
  EXPECT_EQ(against({{80, 1}, {120, 1}}).verdict, WithinNoise);
}

TEST(Repeats, AnUnknownVerdictHasItsReason) {
  using enum Change::Doubt;
  using Runs = std::vector<Estimate>;
  const auto doubt = [](const Runs& before, const Runs& after, double lost = 0) {
    return Judge(0, lost).compare(before, after, Judge::Kind::Time, 0).doubt;
  };
  const Runs steady{{10, 0.1}};
  EXPECT_EQ(doubt(steady, steady), std::nullopt);
  EXPECT_EQ(doubt(Runs(1), Runs(1)), NotMeasured);
  EXPECT_EQ(doubt(steady, Runs(1)), OnlyBefore);
  EXPECT_EQ(doubt(Runs(1), steady), OnlyAfter);
  EXPECT_EQ(doubt(steady, {Estimate{9}}), TooShort);
  EXPECT_EQ(doubt(steady, {Estimate{9, 20}}), Unsteady);
  EXPECT_EQ(doubt(steady, steady, 0.6), BusyHost);
  EXPECT_EQ(doubt({{5, 0.1}, {15, 0.1}}, {{6, 0.1}, {14, 0.1}}), RepeatsDiffer);
}

std::shared_ptr<const MeasuredRun> run_with(std::vector<std::string> command, Labels labels = {}) {
  auto run = std::make_shared<MeasuredRun>();
  run->summary.command = std::move(command);
  run->summary.labels = std::move(labels);
  return run;
}

std::vector<std::size_t> sizes_of_groups(const RunSet& runs) {
  std::vector<std::size_t> sizes;
  for (const RunSet& group : find_repeats(runs)) sizes.push_back(group.size());
  return sizes;
}

TEST(Repeats, RunsAreGroupedByCommandWhateverTheirSeeds) {
  EXPECT_EQ(sizes_of_groups({run_with({"t", "--seed", "1"}), run_with({"t", "--speed", "1"}),
                             run_with({"t", "--seed=2"}), run_with({"t", "data.seed=3"}),
                             run_with({"t", "--no-seed", "big"})}),
            (std::vector<std::size_t>{3, 1, 1}));
}

TEST(Repeats, RunsAreGroupedByTagsSetupAndSharedNames) {
  using Sizes = std::vector<std::size_t>;
  const auto labelled = [](Labels labels) { return run_with({"t"}, std::move(labels)); };
  EXPECT_EQ(sizes_of_groups({labelled({.tags = {{"seed", "1"}}}), labelled({}),
                             labelled({.tags = {{"fused", "1"}}})}),
            (Sizes{2, 1}));
  EXPECT_EQ(sizes_of_groups({labelled({}),
                             labelled({.setup = {{"git_commit", "a"}, {"wandb_run_id", "1"}}}),
                             labelled({.setup = {{"git_commit", "a"}, {"wandb_run_id", "2"}}}),
                             labelled({.setup = {{"git_commit", "b"}}})}),
            (Sizes{3, 1}));
  EXPECT_EQ(sizes_of_groups({labelled({"a"}), labelled({"b"}), labelled({"c"})}), Sizes{3});
  EXPECT_EQ(sizes_of_groups({labelled({"a"}), labelled({"b"}), labelled({"a"})}), (Sizes{2, 1}));
  EXPECT_EQ(sizes_of_groups({labelled({"a-1"}), labelled({"b-1"}), labelled({"a-2"})}),
            (Sizes{2, 1}));
}

TEST(Repeats, ALabelThatOneSideLacksIsNoChange) {
  const auto changes = find_label_changes(
      {run_with({"t", "--lr", "1", "-v"}, {.setup = {{"python", "3.11"}, {"pytorch", "2.1"}}})},
      {run_with({"t", "--lr", "2", "-v"}, {.setup = {{"cuda", "12"}, {"pytorch", "2.2"}}})});
  std::vector<std::string> rows;
  for (const LabelChange& one : changes) {
    if (one.is_change()) rows.push_back(one.title() + ": " + *one.before + " to " + *one.after);
  }
  EXPECT_EQ(rows, (std::vector<std::string>{"arguments: --lr 1 to --lr 2", "PyTorch: 2.1 to 2.2"}));
  EXPECT_EQ(changes.size(), 4U);
}

}  // namespace
}  // namespace rv
