#include "analysis/runs/selection.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"

namespace rv {
namespace {

struct SortFigure {
  std::string_view name;
  std::string_view key;
  std::optional<std::int64_t> RunListing::* value;  // Null for the name.
};

constexpr auto kSortFigures = std::to_array<SortFigure>({
    {"started", "started_at", &RunListing::started_wall},
    {"name", "name", nullptr},
    {"duration", "duration_seconds", &RunListing::duration},
    {"memory", "peak_memory_bytes", &RunListing::peak_memory_bytes},
    {"gpu", "gpu_utilization_percent", &RunListing::gpu_use},
    {"step", "step_seconds", &RunListing::step_time},
});

bool is_called(const RunListing& run, const std::string& given) {
  std::error_code ignored;
  const std::string& name = run.labels.name;
  return (!name.empty() && (given == name || given.ends_with('/' + name))) ||
         base_name(run.directory) == given ||
         std::filesystem::equivalent(run.directory, given, ignored);
}

}  // namespace

std::string_view name_of(RunListing::State state) {
  constexpr std::array kNames{"finished", "interrupted", "running",
                              "damaged",  "unreadable",  "not-a-run"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::string_view outcome_of(const RunListing& run) {
  return run.has_failed() ? "failed" : name_of(run.state);
}

const std::vector<std::string>& run_outcomes() {
  static const std::vector<std::string> outcomes{"finished", "failed", "interrupted", "running",
                                                 "damaged"};
  return outcomes;
}

const std::vector<std::string>& run_sort_figures() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all(kSortFigures.size());
    std::ranges::transform(kSortFigures, all.begin(), &SortFigure::name);
    return all;
  }();
  return names;
}

void RunFilter::add_tag(std::string_view text) {
  Labels parsed;
  parsed.add_tag(text);
  const auto& [key, value] = *parsed.tags.begin();
  if (value != text.substr(text.find('=') + 1))
    throw UsageError(format(
        "the value of '{}' looks like a secret, so no run has stored it; choose by another tag",
        key));
  tags[key].insert(value);
}

void RunFilter::add_outcomes(std::string_view text) {
  for (const std::string_view word : split(text, ','))
    outcomes.push_back(run_outcomes().at(choose(word, run_outcomes())));
}

void RunFilter::apply(std::vector<RunListing>& runs) const {
  std::erase_if(runs, [&](const RunListing& run) {
    const auto is_met = [&](const auto& wanted) {
      const auto tag = run.labels.tags.find(wanted.first);
      return tag != run.labels.tags.end() && wanted.second.contains(tag->second);
    };
    return !std::ranges::all_of(tags, is_met) ||
           (!outcomes.empty() && std::ranges::count(outcomes, outcome_of(run)) == 0);
  });
}

void RunOrder::set_figure(std::string_view text) {
  const auto* keyed = std::ranges::find(kSortFigures, text, &SortFigure::key);
  figure =
      keyed != kSortFigures.end() ? keyed - kSortFigures.begin() : choose(text, run_sort_figures());
}

void RunOrder::apply(std::vector<RunListing>& runs) const {
  const auto value = kSortFigures.at(figure).value;
  const auto lacking = std::ranges::stable_partition(runs, [&](const RunListing& run) {
    return value != nullptr ? (run.*value).has_value() : !run.labels.name.empty();
  });
  std::stable_sort(runs.begin(), lacking.begin(), [&](const RunListing& a, const RunListing& b) {
    return value != nullptr ? a.*value < b.*value : a.labels.name < b.labels.name;
  });
  if (is_reversed) std::reverse(runs.begin(), lacking.begin());
}

PrunePlan plan_pruning(std::vector<RunListing> runs, const RunFilter& filter,
                       const PruneRules& rules) {
  for (const std::string& given : rules.except) {
    if (std::ranges::any_of(runs, [&](const RunListing& run) { return is_called(run, given); }))
      continue;
    throw Error(
        format("--except: there is no run '{}' here, so nothing was deleted; `runvitals list` "
               "shows the runs",
               given));
  }
  filter.apply(runs);
  std::erase_if(runs, [](const RunListing& run) {
    std::error_code ignored;
    // A link leads to a run that is kept somewhere else.
    return run.state == RunListing::State::NotARun ||
           std::filesystem::is_symlink(run.directory, ignored);
  });
  const std::size_t unfinished = std::erase_if(runs, [](const RunListing& run) {
    return run.state != RunListing::State::Finished || run.has_running_attempt;
  });
  runs.resize(runs.size() - std::min<std::size_t>(runs.size(), rules.keep.value_or(0)));
  const Nanos now = wall_now();
  std::erase_if(runs, [&](const RunListing& run) {
    const Nanos age = now - run.started_wall.value_or(now) - run.duration.value_or(0);
    return (rules.older_than && age < *rules.older_than) ||
           std::ranges::any_of(rules.except,
                               [&](const std::string& given) { return is_called(run, given); });
  });
  return {std::move(runs), unfinished};
}

}  // namespace rv
