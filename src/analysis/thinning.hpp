#pragma once

#include "model/profile.hpp"

namespace rv {

// Whether a table that is kept for the length of a run has grown enough to be made anew.
bool is_overgrown(const StackTable& table);

// Once its table is overgrown, credits the time of the rarest calls to their callers, so that a job
// whose stacks never repeat can be folded in bounded memory. Call it only between chunks: threads'
// present stacks are forgotten.
void thin_out(Profile& profile);

}  // namespace rv
