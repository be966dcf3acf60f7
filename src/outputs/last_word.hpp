#pragma once

#include "analysis/outline.hpp"
#include "store/claims.hpp"

namespace rv {

// Called by each follower of a shared attempt once its recording has ended. True for the one that
// should sum up the job: the last to end or, as the rest may be killed unheard, the first to fail.
bool has_last_word(const RecordingPath& own, const Outline& outline, const Claims& claims);

}  // namespace rv
