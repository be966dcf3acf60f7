#pragma once

#include <map>
#include <vector>

#include "model/rollup.hpp"

namespace rv {

struct Pruned {
  std::vector<SubjectId> processes;
  std::map<SubjectId, SubjectId> heirs;  // Of each thread that was dropped.
};

// Drops the least notable of the processes and threads that have ended, so that a job which starts
// them all week can be folded in bounded memory. A thread's time goes to one of its kind that
// stays.
Pruned prune(Rollup& rollup);

}  // namespace rv
