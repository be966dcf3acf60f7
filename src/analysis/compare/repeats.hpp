#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analysis/compare/estimates.hpp"

namespace rv {

// All that is compared of one run.
struct MeasuredRun {
  Summary summary;
  Estimates estimates;
  std::string window_notice;  // As in Run.

  bool has_ended_well() const;
  // Its folder's name, with the attempt if it has several. Unlike its own name, no repeat has it.
  std::string title() const;
};

// Runs of one job, which differ only by chance. There is always at least one.
using RunSet = std::vector<std::shared_ptr<const MeasuredRun>>;

// Throws Error.
RunSet measure(const std::vector<Run>& runs);

// Runs are repeats if they have the same command, tags and setup, whatever their seeds. Names also
// count if some runs share one, or all but its number. The groups are in the order of their first
// runs.
std::vector<RunSet> find_repeats(const RunSet& runs);

// Removes the runs that failed or are unfinished, unless all did, and returns them.
RunSet take_out_failed(RunSet& runs);

// Whether an option or a tag with this name only numbers repeats, as "seed" and "--data-seed" do.
bool numbers_repeats(std::string_view name);
std::vector<std::string> without_seeds(const std::vector<std::string>& command);

}  // namespace rv
