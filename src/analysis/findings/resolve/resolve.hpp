#pragma once

#include "analysis/findings/facts/job_facts.hpp"

// The only code that sees more than one rule's results.
namespace rv::findings {

// Drops the effects of a cause, merges what tasks have in common, and puts the worst first.
// `of_tasks` has the results for each recording, and `of_job` those for the whole attempt.
Diagnoses resolve(const JobFacts& job, std::vector<Diagnoses> of_tasks, const Diagnoses& of_job);

// A step of resolve(). When one task ends, the others fail or are torn down, so only the ending
// that came first is kept.
void keep_first_ending(const JobFacts& job, Diagnoses& found);

}  // namespace rv::findings
