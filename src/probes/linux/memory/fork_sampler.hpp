#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "probes/linux/memory/address_spaces.hpp"
#include "probes/linux/memory/memory_counters.hpp"

namespace rv::memory {

struct ForkSampleRequest {
  MemoryCounters process;
  // Older processes of the same program that may hold its pages, the likeliest first.
  std::vector<MemoryCounters> older_relatives;
  // If it has no younger relative, every shared page is shared with an older one, and their page
  // maps need not be read.
  bool youngest = false;
  // The share that is assumed to be inherited, of memory that the sample fails to find.
  double expected_inherited_share = 1;
};

struct ForkSampleResult {
  std::int64_t inherited_bytes = 0;  // Its anonymous pages that an older relative also holds.
  std::int64_t held_by_first_relative_bytes = 0;
  bool borrows_address_space = false;
};

// Estimates a fork's inherited memory from a few thousand pages. Empty if the process is
// unreadable, or exited or called exec during the sample.
std::optional<ForkSampleResult> sample_fork(const ForkSampleRequest& request, AddressSpaces& spaces,
                                            Random& random);

}  // namespace rv::memory
