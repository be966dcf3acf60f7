#pragma once

#include <map>
#include <vector>

#include "model/rollup.hpp"

// Keeps what is held of a run to a bounded size, however long the run is.
namespace rv {

// What prune() dropped.
struct Pruned {
  std::vector<SubjectId> processes;
  std::map<SubjectId, SubjectId> replacements;  // The thread that got a dropped one's time.
};

// Drops the least important of the processes and threads that have ended, so that memory stays
// bounded for a job that keeps starting new ones. A dropped thread's stack time goes to a similar
// thread that is kept.
Pruned prune(Rollup& rollup);

// Whether a table that lives as long as a run should now be rebuilt with fewer stacks.
bool is_overgrown(const StackTable& table);

// If the profile's table is too large, gives the time of the rarest calls to their callers. This
// bounds memory for a job whose stacks never repeat. Call it only between chunks, because it
// forgets each thread's current stack.
void thin_out(Profile& profile);

}  // namespace rv
