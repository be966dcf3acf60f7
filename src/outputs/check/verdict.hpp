#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/summary.hpp"
#include "outputs/check/budget.hpp"

namespace rv {

struct Requirements {
  std::vector<Budget> budgets;
  std::optional<Severity> fail_on;
};

struct Verdict {
  bool passed = false;
  std::string text;  // A line for each thing that was checked.
};

Verdict judge(const Summary& summary, const Requirements& requirements);

}  // namespace rv
