#pragma once

#include <optional>
#include <string_view>

#include "analysis/read/run.hpp"

namespace rv {

// When training began, on whichever host began first.
struct FirstStep {
  Nanos time = 0;            // From the start of the attempt.
  bool is_estimate = false;  // No step was counted, so the stacks had to tell.
};

// Looks at the whole attempt, whatever the run's window. Empty if the job never trained.
// Throws Error.
std::optional<FirstStep> find_first_step(Run run);

// Takes the value of --since: a time, or "first-step". Throws UsageError.
void parse_since(std::string_view text, RunQuery& query);

// Does what open_run() does, and also honours `since_first_step`. Throws Error.
Run open_window(const RunQuery& query);

}  // namespace rv
