#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/figures.hpp"

namespace rv {

// The steps of the process that made the most.
struct StepsSummary {
  std::int64_t count = 0;
  std::optional<Stats> seconds;  // Each step counts once, however long it took.
};

struct PhaseSummary {
  std::string name;
  Figures figures;
};

// Both add one host's part to what the hosts before it gave.
void add_steps(const Rollup& rollup, StepsSummary& steps);
void add_phases(const Rollup& rollup, std::vector<PhaseSummary>& phases);

}  // namespace rv
