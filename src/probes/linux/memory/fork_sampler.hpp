#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "probes/linux/memory/address_spaces.hpp"
#include "probes/linux/memory/memory_counters.hpp"

namespace rv::memory {

struct ForkQuestion {
  MemoryCounters process;
  // Older forks of the same program that may hold its pages, the likeliest first.
  std::vector<MemoryCounters> elders;
  // With no younger relative, whatever it shares is shared with an elder, which saves asking them.
  bool youngest = false;
  // Assumed for memory that the sample fails to find.
  double expected_inherited_share = 1;
};

struct ForkAnswer {
  std::int64_t inherited_bytes = 0;  // Its anonymous pages that an elder holds too.
  std::int64_t held_by_first_elder_bytes = 0;
  bool borrows_address_space = false;
};

// Samples a few thousand pages. Empty if the process is unreadable, or ended or ran another
// program meanwhile.
std::optional<ForkAnswer> sample_fork(const ForkQuestion& question, AddressSpaces& spaces,
                                      Random& random);

}  // namespace rv::memory
