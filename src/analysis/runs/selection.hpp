#pragma once

#include <map>
#include <set>
#include <string_view>

#include "model/run_listing.hpp"

// Chooses and orders the runs of a folder.
namespace rv {

// As in the JSON, where a job that failed has finished too.
std::string_view name_of(RunListing::State state);
// As in the table, which tells those apart.
std::string_view outcome_of(const RunListing& run);

const std::vector<std::string>& run_outcomes();
const std::vector<std::string>& run_sort_figures();

struct RunFilter {
  std::map<std::string, std::set<std::string>> tags;  // A run must have one value of each key.
  std::vector<std::string> outcomes;                  // If not empty, it must have one of these.

  // They take KEY=VALUE, and a list such as "failed,interrupted". Both throw UsageError.
  void add_tag(std::string_view text);
  void add_outcomes(std::string_view text);
  bool is_empty() const { return tags.empty() && outcomes.empty(); }
  void apply(std::vector<RunListing>& runs) const;
};

struct RunOrder {
  std::size_t figure = 0;  // Its place in run_sort_figures().
  bool is_reversed = false;

  // The figure may also be spelled as its key in the JSON. Throws UsageError.
  void set_figure(std::string_view text);
  // Smallest first, unless reversed. Runs that lack the figure come last either way.
  void apply(std::vector<RunListing>& runs) const;
};

// Which finished runs to delete. A run must meet every condition.
struct PruneRules {
  std::optional<Nanos> older_than;  // Since its end.
  std::optional<int> keep;          // This many of the newest stay.
  std::vector<std::string> except;  // Names, folders' names or paths.
};

struct PrunePlan {
  std::vector<RunListing> to_delete;
  std::size_t unfinished = 0;  // Running, interrupted or unreadable runs, which always stay.
};

// `runs` is as list_runs() gives it. Throws Error if an exception matches no run.
PrunePlan plan_pruning(std::vector<RunListing> runs, const RunFilter& filter,
                       const PruneRules& rules);

}  // namespace rv
