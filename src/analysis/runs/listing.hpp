#pragma once

#include "analysis/pipeline/summary.hpp"
#include "model/run_listing.hpp"

namespace rv {

// Returns a listing for each folder in `folder`, and for itself if it is a run, oldest first. Those
// that cannot be read come last. Empty text is runs_directory(), which need not exist yet. Throws
// Error only if the folder cannot be read.
std::vector<RunListing> list_runs(const std::string& folder);

// Saves list_runs() from reading a run that has ended. `fingerprint` is that of its files, from
// before `summary` read them.
RunListing keep_listing(const Summary& summary, const std::string& fingerprint);

}  // namespace rv
