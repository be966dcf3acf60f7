#pragma once

#include <string>
#include <vector>

#include "analysis/findings/facts/job_facts.hpp"

namespace rv {

// Returns the id of every finding, causes before their effects.
const std::vector<std::string>& finding_ids();

// Each runs every rule that reads facts of that kind.
findings::Diagnoses apply_rules(const findings::RecordingFacts& run);
findings::Diagnoses apply_rules(const findings::JobFacts& job);

}  // namespace rv
