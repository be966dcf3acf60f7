#pragma once

#include "model/run_listing.hpp"

namespace rv {

// Deletes the files that runvitals wrote in a run's directory, and the directory if that empties
// it. Returns false if it holds other files, which stay. Throws Error if a file cannot be deleted,
// or if the run has changed since it was listed.
bool delete_run(const RunListing& run);

}  // namespace rv
