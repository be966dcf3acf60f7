#pragma once

namespace rv::library {

// For a watch: finds a recorder that has just begun, or lets go of one that has ended, without
// waiting for the next look.
void look_for_recorders();
// For a snapshot: the same, but only if an allocator has reported.
void offer_allocator_figures();

}  // namespace rv::library
