#pragma once

namespace rv::library {

// Updates the connections to recorders now, instead of at the next periodic check. A watch calls
// this when its recorder has just started or ended.
void look_for_recorders();
// Does the same for a snapshot, but only if an allocator has reported figures.
void offer_allocator_figures();

}  // namespace rv::library
