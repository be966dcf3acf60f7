#pragma once

#include <string_view>
#include <vector>

#include "probes/linux/memory/page_map.hpp"

namespace rv::memory {

// The address ranges that may hold a process's anonymous pages. Allocators and thread stacks
// reserve far more than they use, so a sample spread evenly over all reserved ranges would find
// nothing.
struct AnonymousLayout {
  std::vector<PageRange> likely;
  std::vector<PageRange> unexplored;  // Too wide to search, and probably almost empty.
};

AnonymousLayout find_anonymous_layout(std::string_view maps, const PageMap& page_map,
                                      Page resident_pages);

}  // namespace rv::memory
