#pragma once

#include <optional>
#include <span>
#include <vector>

#include "probes/linux/memory/address_spaces.hpp"

namespace rv::memory {

enum class ObjectKind { SharedMemory, File };

// How one process's resident pages of shared memory, or of files, overlap with the others'.
// Each is a share of those pages, from 0 to 1.
struct Overlap {
  double proportional = 0;  // Counting a page that n of the processes map as 1/n.
  double sole = 0;          // The pages that none of the others maps.
  double exclusive = 0;     // The pages that no other process at all maps.
};

// Samples the same places of the same objects in each process, wherever it has mapped them.
// The result is parallel to `pids`, and empty for a process in which no page was found.
std::vector<std::optional<Overlap>> sample_objects(std::span<const int> pids, ObjectKind kind,
                                                   AddressSpaces& spaces, Random& random);

}  // namespace rv::memory
