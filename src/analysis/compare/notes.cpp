#include "analysis/compare/notes.hpp"

#include <algorithm>
#include <set>

#include "analysis/summary/missing_parts.hpp"
#include "model/format.hpp"
#include "model/quantities.hpp"

namespace rv {
namespace {

class NoteWriter {
 public:
  NoteWriter(const RunSet& runs, bool is_pair) : runs_(runs), is_pair_(is_pair) {}

  std::vector<std::string> finish() {
    note_unlike_runs();
    const Summary& first = runs_.front()->summary;
    const Summary& last = runs_.back()->summary;
    if (is_pair_ && first.directory == last.directory &&
        first.attempt.number == last.attempt.number) {
      notes_.emplace_back(
          "Both are the same attempt of one run. RUN@1 names a run's first attempt.");
    }
    for (std::size_t i = 0; i < runs_.size(); ++i) note_flaws(i);
    note_ranks();
    note_steps();
    note_crowding();
    return std::move(notes_);
  }

 private:
  std::string short_name(std::size_t index) const {
    if (!is_pair_) return runs_[index]->title();
    return index == 0 ? "the first" : "the second";
  }

  // Returns the index of the first run for which `is_wanted` holds, or else the number of runs.
  std::size_t find(const auto& is_wanted) const {
    const auto holds = [&](const auto& run) { return is_wanted(run->summary); };
    return std::ranges::find_if(runs_, holds) - runs_.begin();
  }

  void note_if_unlike(const char* effect, std::string (*describe)(const Summary&)) {
    const std::string first = describe(runs_.front()->summary);
    const std::size_t other =
        find([&](const Summary& run) { return describe(run) != first && !describe(run).empty(); });
    if (first.empty() || other == runs_.size()) return;
    notes_.push_back(format("The runs are not alike: {} {}, and {} {}. {}", short_name(0), first,
                            short_name(other), describe(runs_[other]->summary), effect));
  }

  void note_unlike_runs() {
    note_if_unlike("Start-up and totals differ for that reason alone; record both in one way.",
                   [](const Summary& run) -> std::string {
                     if (run.attached) return "covers part of a job, by `watch()` or `attach`";
                     return run.ending == RunEnding::Reason::DurationPassed
                                ? "was cut off by --duration"
                                : "covers a whole job";
                   });
    note_if_unlike("Their speeds may differ for that reason alone.", [](const Summary& run) {
      const auto cores = run.figures.stat(Metric::CpuLimitCores, &Stats::final);
      return cores ? format("could use {:g} core{}", *cores, *cores == 1 ? "" : "s") : "";
    });
    note_if_unlike("Their speeds may differ for that reason alone.", [](const Summary& run) {
      if (run.gpus.empty()) return std::string("had no GPU");
      return format("had {} x {}", run.gpus.size(), run.gpus.front().info.name);
    });
  }

  void note_flaws(std::size_t index) {
    const MeasuredRun& run = *runs_[index];
    const std::string name =
        is_pair_ ? format("The {} run", index == 0 ? "first" : "second") : "Run " + run.title();
    if (!run.has_ended_well()) {
      notes_.push_back(
          format("{} has not ended well, so it may have done only part of its work.", name));
    }
    for (const std::string& part : missing_parts(run.summary))
      notes_.push_back(format("{} is incomplete. {}", name, part));
    if (!run.window_notice.empty()) notes_.push_back(format("{}: {}", name, run.window_notice));
    if (const auto top = run.summary.figures.uncertain_peak_memory())
      notes_.push_back(format("{}'s memory may have reached {}.", name, show_bytes(*top)));
    if (is_pair_ && !run.estimates.duration_seconds.noise) {
      notes_.push_back(format("{} has too few samples to show its noise.", name));
    }
    const auto has_stacks = [](const auto& one) { return !one->estimates.functions.empty(); };
    if (!has_stacks(runs_[index]) && std::ranges::any_of(runs_, has_stacks))
      notes_.push_back(format("{} has no stacks, so functions are not compared.", name));
  }

  void note_ranks() {
    const std::size_t ranks = runs_.front()->summary.ranks.size();
    const std::size_t other = find([&](const Summary& run) { return run.ranks.size() != ranks; });
    if (other == runs_.size()) return;
    notes_.push_back(format("The runs had {} and {} ranks, and the job's figures are their sums.",
                            ranks, runs_[other]->summary.ranks.size()));
  }

  void note_steps() {
    if (count_unlike_steps(runs_)) {
      const StepsSummary& first =
          runs_[find([](const Summary& run) { return run.steps.source.has_value(); })]
              ->summary.steps;
      const std::size_t other = find(
          [&](const Summary& run) { return run.steps.source && run.steps.source != first.source; });
      notes_.push_back(
          format("The runs count steps in different ways ({}, then {}), so their steps are not "
                 "compared. Record both in one way.",
                 first.source_name(), runs_[other]->summary.steps.source_name()));
    } else if (differ_in_steps(runs_)) {
      const auto count_of = [](const auto& run) { return run->summary.steps.count; };
      const auto [fewest, most] = std::ranges::minmax(runs_, {}, count_of);
      notes_.push_back(
          format("The runs made {} {}, so their totals cover different amounts of work.",
                 is_pair_ ? format("{} and {}", count_of(runs_.front()), count_of(runs_.back()))
                          : format("from {} to {}", count_of(fewest), count_of(most)),
                 most->summary.steps.noun()));
    }
  }

  void note_crowding() {
    const auto percent_of = [](const auto& run) {
      return 100 * run->estimates.share_lost_to_others;
    };
    const auto [least, most] = std::ranges::minmax(runs_, {}, percent_of);
    if (percent_of(most) < 10) return;
    notes_.push_back(format(
        "Other programs kept the job waiting for a CPU for {}. The noise allows for that.",
        is_pair_
            ? format("about {:.0f}% of the first run and {:.0f}% of the second",
                     percent_of(runs_.front()), percent_of(runs_.back()))
            : format("from {:.0f}% to {:.0f}% of a run", percent_of(least), percent_of(most))));
  }

  const RunSet& runs_;
  bool is_pair_;
  std::vector<std::string> notes_;
};

}  // namespace

bool count_unlike_steps(const RunSet& runs) {
  std::set<StepperInfo::Source> sources;
  for (const auto& run : runs) {
    if (run->summary.steps.source) sources.insert(*run->summary.steps.source);
  }
  return sources.size() > 1;
}

bool differ_in_steps(const RunSet& runs) {
  std::int64_t fewest = INT64_MAX;
  std::int64_t most = 0;
  for (const auto& run : runs) {
    fewest = std::min(fewest, run->summary.steps.count);
    most = std::max(most, run->summary.steps.count);
  }
  return fewest > 0 && most > fewest + fewest / 50 && !count_unlike_steps(runs);
}

std::vector<std::string> comparison_notes(const RunSet& runs, bool is_pair) {
  return NoteWriter(runs, is_pair).finish();
}

}  // namespace rv
