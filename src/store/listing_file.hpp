#pragma once

#include <optional>
#include <string>

#include "model/run_listing.hpp"

// A small file in a run's directory saves `list` from reading the recordings. It is only a cache.
namespace rv {

inline constexpr const char* kListingFileName = ".listing";

// It changes with this program's version, and whenever a recording is added, removed or written to.
// It is empty if the directory has no recording.
std::string fingerprint_of_run(const std::string& directory);

// Empty unless there is one, and it was made from files with this fingerprint.
std::optional<RunListing> read_listing(const std::string& directory,
                                       const std::string& fingerprint);
// A directory that cannot be written to is left as it is.
void write_listing(const RunListing& listing);

}  // namespace rv
