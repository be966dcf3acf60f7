#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/compare/change.hpp"
#include "analysis/compare/label_changes.hpp"
#include "analysis/summary/ranks.hpp"

namespace rv {

// A figure in which one rank changed unlike the rest.
struct RankChange {
  int rank = 0;
  std::string host;  // In the later run.
  const RankFigure* figure = nullptr;
  double before = 0;
  double after = 0;
  double usual_change = 0;  // The median over all ranks.
};

// Ranks are matched by number. Those that differ most come first, with all their figures.
std::vector<RankChange> find_rank_changes(const std::vector<RankSummary>& before,
                                          const std::vector<RankSummary>& after);

// What changed from one run to another, or from the repeats of one to those of another.
struct Comparison {
  struct Figure {
    std::string_view key;
    std::string_view label;
    Unit unit;
    Change change;
  };
  struct Phase {
    std::string name;
    Change seconds;  // For each time that it was entered.
    Change count;
    Change total_seconds;
  };
  struct ActivityTime {
    TimeUse use = TimeUse::Other;
    bool is_per_step = false;
    Change seconds;
  };
  struct FunctionTime {
    Function function;
    LineChange line;  // The one that changed most if the function did, or else its busiest.
    Change seconds;
  };
  // The worst finding with one id on each side. At least one is there.
  struct FindingPair {
    std::optional<Finding> before;
    std::optional<Finding> after;

    const Finding& latest() const { return after ? *after : *before; }
  };

  RunSet before_runs;
  RunSet after_runs;
  std::vector<LabelChange> labels;
  std::vector<Figure> figures;           // Every one, measured or not.
  std::vector<ActivityTime> activities;  // Of the time budget, the clearest change first.
  std::vector<Phase> phases;
  std::vector<FunctionTime> functions;  // Those that changed most, the clearest first.
  bool functions_are_per_step = false;  // As when the runs made different numbers of steps.
  std::vector<RankChange> ranks;
  std::vector<FindingPair> findings;
  std::vector<std::string> notes;  // What makes the comparison less than fair.

  // Each is the first of its repeats.
  const Summary& before() const { return before_runs.front()->summary; }
  const Summary& after() const { return after_runs.front()->summary; }
  bool has_enough_repeats() const {
    return before_runs.size() + after_runs.size() >= kFewestRunsToMeasureNoise;
  }
};

// A set of repeats, and how its figures vary.
struct RunGroup {
  struct Figure {
    std::string_view key;
    std::string_view label;
    Unit unit;
    Spread spread;
    std::optional<double> noise;  // In a comparison with as many runs that vary as much.
  };

  RunSet runs;
  std::vector<Figure> figures;  // Those that were measured.
};

struct GroupComparison {
  std::vector<RunGroup> groups;
  std::vector<Comparison> comparisons;  // Of each later group with the first.
  std::vector<std::string> notes;       // On all the runs.
};

// Throws Error.
Comparison compare(const Run& before, const Run& after);

// A run that failed is left out, unless all its repeats did too.
GroupComparison compare(std::vector<RunSet> groups);

}  // namespace rv
