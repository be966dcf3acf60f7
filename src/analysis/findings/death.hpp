#pragma once

#include <optional>
#include <string>

#include "analysis/findings/case.hpp"

namespace rv::findings {

// Where the job's failure began: the first process to die, not those that were torn down after it.
struct Death {
  const Process* first = nullptr;
  Exit exit;  // A shell's exit code of 128 + n is taken for its child's signal n.
  Nanos time = 0;
};

// Empty unless the job ended within the stretch, badly or on request.
std::optional<Death> find_death(const Case& run);

// The job was seen from its start to a good end, so what it used is what it needs.
bool is_whole_success(const Case& run);

// The signals by which people and schedulers ask a job to stop.
bool is_request_to_stop(int signal);

// Its memory when last seen.
double size_of(const Process& process);
const Process* largest_living(const Case& run);

// Adds the process, its last stack and the last step to the evidence, and returns a sentence about
// them, with a space before it. Empty if nothing is known.
std::string last_seen(const Case& run, const Process& process, Evidence& evidence);

}  // namespace rv::findings
