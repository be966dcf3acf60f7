#include "analysis/compare/comparison.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "analysis/compare/function_pairs.hpp"
#include "analysis/compare/notes.hpp"
#include "analysis/pipeline/finding_table.hpp"
#include "model/format.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

constexpr double kMebibyte = 1 << 20;
constexpr double kToleranceSeconds = 0.05;
constexpr std::size_t kMostFunctions = 20;

using Kind = Judge::Kind;

struct FigureRule {
  std::string_view key;
  std::string_view label;
  Unit unit;
  Estimate Estimates::* estimate;
  Kind kind;
  double tolerance;  // A smaller difference means nothing, however small the figure.

  Estimate operator()(const MeasuredRun& run) const { return run.estimates.*estimate; }
  bool is_of_steps() const { return estimate == &Estimates::step_seconds; }
};

constexpr auto kFigures = std::to_array<FigureRule>({
    {"step_seconds", "Mean step time", Unit::Seconds, &Estimates::step_seconds, Kind::Time, 1e-6},
    {"duration_seconds", "Duration", Unit::Seconds, &Estimates::duration_seconds, Kind::Time,
     kToleranceSeconds},
    {"cpu_seconds", "CPU time", Unit::Seconds, &Estimates::cpu_seconds, Kind::Time,
     kToleranceSeconds},
    {"cpu_cores", "Mean CPU cores", Unit::Cores, &Estimates::cpu_cores, Kind::Rate, 0.05},
    {"peak_memory_bytes", "Peak memory", Unit::Bytes, &Estimates::peak_memory_bytes, Kind::Size,
     4 * kMebibyte},
    {"gpu_utilization_percent", "Mean GPU use", Unit::Percent, &Estimates::gpu_utilization_percent,
     Kind::Rate, 2},
    {"peak_gpu_memory_bytes", "Peak memory of a GPU", Unit::Bytes,
     &Estimates::peak_gpu_memory_bytes, Kind::Size, 4 * kMebibyte},
    {"gpu_energy_joules", "GPU energy", Unit::Joules, &Estimates::gpu_energy_joules, Kind::Time, 1},
});

using ReadFigure = std::function<Estimate(const MeasuredRun&)>;

std::vector<Estimate> read_each(const RunSet& runs, const ReadFigure& read) {
  std::vector<Estimate> each;
  each.reserve(runs.size());
  for (const auto& run : runs) each.push_back(read(*run));
  return each;
}

std::optional<double> count_of_phase(const MeasuredRun& run, const std::string& name) {
  const auto phase = std::ranges::find(run.summary.phases, name, &PhaseSummary::name);
  if (phase == run.summary.phases.end()) return std::nullopt;
  return phase->figures.total(Metric::PhaseCount).value_or(0);
}

// A repeat that never entered a phase, which others did, spent no time in it.
std::vector<Estimate> with_zeros(std::vector<Estimate> repeats) {
  if (Spread(repeats).count == 0) return repeats;
  for (Estimate& one : repeats) {
    if (!one.value) one = {0, 0};
  }
  return repeats;
}

// Where the crowding of the two sides overlaps, the spread between repeats already shows it. So
// each side is given the share, within its own range, that is nearest to the other's.
Judge judge_for(const RunSet& before, const RunSet& after) {
  const auto lost = [](const MeasuredRun& run) {
    return Estimate{run.estimates.share_lost_to_others};
  };
  const Spread first(read_each(before, lost));
  const Spread second(read_each(after, lost));
  const double lost_before = std::clamp(second.mean, first.min, first.max);
  const double lost_after = std::clamp(lost_before, second.min, second.max);
  return Judge(std::clamp(lost_after, first.min, first.max), lost_after);
}

class Comparer {
 public:
  Comparer(const RunSet& before, const RunSet& after)
      : all_{before, after}, runs_(before), judge_(judge_for(before, after)) {
    runs_.insert(runs_.end(), after.begin(), after.end());
  }

  Comparison finish(bool is_pair) {
    all_.labels = find_label_changes(all_.before_runs, all_.after_runs);
    for (const FigureRule& rule : kFigures) {
      const bool is_unlike = rule.is_of_steps() && count_unlike_steps(runs_);
      all_.figures.push_back({rule.key, rule.label, rule.unit,
                              is_unlike ? Change{.doubt = Change::Doubt::UnlikeSteps}
                                        : compare_by(rule, rule.kind, rule.tolerance)});
    }
    add_activities();
    add_phases();
    add_functions();
    add_ranks();
    add_findings();
    all_.notes = comparison_notes(runs_, is_pair);
    return std::move(all_);
  }

 private:
  Change compare_by(const ReadFigure& read, Kind kind, double tolerance) const {
    return judge_.compare(read_each(all_.before_runs, read), read_each(all_.after_runs, read), kind,
                          tolerance);
  }

  bool some_run(const auto& has) const {
    return std::ranges::any_of(runs_, [&](const auto& run) { return has(*run); });
  }

  // Among hundreds of small functions, some would exceed their noise by chance.
  double tolerance_in_stacks(bool is_per_step) const {
    double most = 0;
    for (const auto& run : runs_) {
      const double steps = is_per_step ? static_cast<double>(run->summary.steps.count) : 1;
      most = std::max(most, (kToleranceSeconds + 0.02 * run->summary.duration_seconds) / steps);
    }
    return most;
  }

  static void put_clearest_first(auto& times) {
    std::ranges::stable_sort(times, std::greater(), [](const auto& one) {
      return std::pair(one.seconds.exceeds_noise(), std::abs(*one.seconds.difference()));
    });
  }

  void add_activities() {
    if (some_run([](const MeasuredRun& run) { return run.estimates.activity_seconds.empty(); }))
      return;
    const bool have_like_steps = !some_run([](const MeasuredRun& run) {
      return run.summary.steps.count == 0;
    }) && !count_unlike_steps(runs_);
    for (std::size_t i = 0; i < kTimeUseNames.size(); ++i) {
      const auto use = static_cast<TimeUse>(i);
      const auto has_use = [&](const MeasuredRun& run) {
        return run.estimates.activity_seconds.contains(use);
      };
      if (!some_run(has_use)) continue;
      // Start-up does not grow with the steps.
      const bool is_per_step = have_like_steps && use != TimeUse::StartUp;
      const auto time_in = [&](const MeasuredRun& run) {
        const Estimates& all = run.estimates;
        return (has_use(run) ? all.activity_seconds.at(use) : all.unseen_function)
            .per(is_per_step ? static_cast<double>(run.summary.steps.count) : 1);
      };
      all_.activities.push_back(
          {use, is_per_step, compare_by(time_in, Kind::Time, tolerance_in_stacks(is_per_step))});
    }
    put_clearest_first(all_.activities);
    std::ranges::stable_partition(all_.activities, &Comparison::ActivityTime::is_per_step);
  }

  void add_phase(const std::string& name) {
    const auto count = [&](const MeasuredRun& run) {
      return Estimate{count_of_phase(run, name), 0};
    };
    const auto total = [&](const MeasuredRun& run) {
      return count(run).value ? run.estimates.phase_seconds.at(name) : Estimate{};
    };
    const auto each_time = [&](const MeasuredRun& run) {
      return total(run).per(std::max(count(run).value.value_or(0), 1.0));
    };
    const auto compare_sums = [&](const ReadFigure& read, Kind kind, double tolerance) {
      return judge_.compare(with_zeros(read_each(all_.before_runs, read)),
                            with_zeros(read_each(all_.after_runs, read)), kind, tolerance);
    };
    all_.phases.push_back(
        {name, compare_by(each_time, Kind::Time, 20e-6),
         // A count is exact, but in a job that runs for a set time it follows the speed.
         compare_sums(count, Kind::Rate, 1), compare_sums(total, Kind::Time, kToleranceSeconds)});
  }

  void add_phases() {
    for (const auto& run : runs_) {
      for (const PhaseSummary& phase : run->summary.phases) {
        if (std::ranges::count(all_.phases, phase.name, &Comparison::Phase::name) == 0)
          add_phase(phase.name);
      }
    }
  }

  void add_functions() {
    if (some_run([](const MeasuredRun& run) { return run.estimates.functions.empty(); })) return;
    const bool is_per_step = differ_in_steps(runs_);
    const double tolerance = tolerance_in_stacks(is_per_step);
    all_.functions_are_per_step = is_per_step;
    for (const auto& pair : pair_functions(all_.before_runs, all_.after_runs, is_per_step)) {
      const Change change = judge_.compare(pair.before, pair.after, Kind::Time, tolerance);
      const int sign = change.difference() > 0 ? 1 : -1;
      all_.functions.push_back(
          {pair.function, pair.line_to_show(change.exceeds_noise() ? sign : 0), change});
    }
    put_clearest_first(all_.functions);
    if (all_.functions.size() > kMostFunctions) all_.functions.resize(kMostFunctions);
  }

  // The figures are those of the first runs. A change stands only if every repeat shows it.
  void add_ranks() {
    const RunSet& before = all_.before_runs;
    const RunSet& after = all_.after_runs;
    all_.ranks = find_rank_changes(all_.before().ranks, all_.after().ranks);
    for (std::size_t i = 1; i < std::max(before.size(), after.size()); ++i) {
      const auto again = find_rank_changes(before[i % before.size()]->summary.ranks,
                                           after[i % after.size()]->summary.ranks);
      std::erase_if(all_.ranks, [&](const RankChange& one) {
        return std::ranges::none_of(again, [&](const RankChange& other) {
          return other.rank == one.rank && other.figure == one.figure;
        });
      });
    }
  }

  // A finding that comes and goes between repeats is neither new nor gone.
  void add_findings() {
    for (const std::string& id : finding_ids()) {
      bool is_usual = false;
      const auto worst_in = [&](const RunSet& runs) {
        std::optional<Finding> worst;
        std::size_t count = 0;
        for (const auto& run : runs) {
          const auto found = std::ranges::find(run->summary.findings, id, &Finding::id);
          if (found == run->summary.findings.end()) continue;
          if (!worst || found->severity > worst->severity) worst = *found;
          ++count;
        }
        is_usual |= 2 * count > runs.size();
        return worst;
      };
      Comparison::FindingPair pair{worst_in(all_.before_runs), worst_in(all_.after_runs)};
      if (is_usual) all_.findings.push_back(std::move(pair));
    }
  }

  Comparison all_;
  RunSet runs_;  // Of both sides.
  Judge judge_;
};

std::vector<RunGroup::Figure> figures_of_group(const RunSet& runs) {
  std::vector<RunGroup::Figure> figures;
  for (const FigureRule& rule : kFigures) {
    const Spread spread(read_each(runs, rule));
    if (spread.count == 0 || (rule.is_of_steps() && count_unlike_steps(runs))) continue;
    figures.push_back({rule.key, rule.label, rule.unit, spread});
    if (2 * spread.count >= kFewestRunsToMeasureNoise)
      figures.back().noise = Judge().measured_noise(spread, spread, rule.kind, rule.tolerance);
  }
  return figures;
}

}  // namespace

Comparison compare(const Run& before, const Run& after) {
  return Comparer(measure({before}), measure({after})).finish(/*is_pair=*/true);
}

GroupComparison compare(std::vector<RunSet> groups) {
  GroupComparison all;
  RunSet compared;
  for (RunSet& runs : groups) {
    for (const auto& run : take_out_failed(runs))
      all.notes.push_back(format("Run {} has not ended well, so it is left out.", run->title()));
    if (const auto titles = varying_labels(runs); !titles.empty()) {
      all.notes.push_back(format("{} and its repeats differ in {}, which counts as noise.",
                                 runs.front()->title(), join(titles, ", ")));
    }
    compared.insert(compared.end(), runs.begin(), runs.end());
    all.groups.push_back({runs, figures_of_group(runs)});
    if (all.groups.size() > 1)
      all.comparisons.push_back(Comparer(groups.front(), runs).finish(/*is_pair=*/false));
  }
  std::ranges::move(comparison_notes(compared, /*is_pair=*/false), std::back_inserter(all.notes));
  return all;
}

}  // namespace rv
