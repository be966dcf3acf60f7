#pragma once

#include "model/rollup.hpp"

namespace rv {

// The cgroup whose figure for `metric` stands for the job's: for memory the one that came nearest
// to its limit, for CPU the one with the tightest quota, and otherwise the job's own. Null if no
// cgroup has that figure.
const SubjectRollup* binding_cgroup(const Rollup& rollup, Metric metric);

}  // namespace rv
