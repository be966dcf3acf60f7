#include "probes/linux/memory/anonymous_layout.hpp"

#include <algorithm>

#include "probes/linux/memory/mappings.hpp"

namespace rv::memory {
namespace {

constexpr int kMostScans = 512;
// After a scan finds a resident page, the next 1/64 of the resident size is assumed to be in use
// and is not scanned.
constexpr Page kStridesPerProcess = 64;
constexpr Page kShortestStride = 64;
// A scan holds the process's address-space lock until it ends, so its length is limited. Scans of
// huge reservations may be longer, as those have almost no page tables to walk.
constexpr Page kScanPages = 1 << 20;
constexpr Page kScansPerVastRange = 32;

std::vector<PageRange> private_writable_ranges(std::string_view maps) {
  std::vector<PageRange> ranges;
  while (!maps.empty()) {
    const auto mapping = take_mapping(maps);
    // Reserved huge pages are not counted in RssAnon.
    if (mapping && mapping->private_writable && !mapping->path.starts_with("/anon_hugepage")) {
      ranges.push_back(mapping->pages);
    }
  }
  return ranges;
}

// Adds the parts of the range that have resident pages to `occupied`. Returns the part that it
// could not scan.
PageRange skip_holes(PageRange range, const PageMap& page_map, Page stride, int& scans_left,
                     std::vector<PageRange>& occupied) {
  const Page reach = std::max(kScanPages, range.size() / kScansPerVastRange);
  while (range.size() > 0 && scans_left > 0) {
    const Page stop = std::min(range.end, range.begin + reach);
    const auto found = page_map.first_resident({range.begin, stop});
    scans_left = found ? scans_left - 1 : 0;
    if (!found) break;
    range.begin = *found == stop ? stop : std::min(range.end, *found + stride);
    if (*found != stop) occupied.push_back({*found, range.begin});
  }
  return range;
}

// Without a scan, guess that the pages are at the ends of the range: heaps fill from the bottom and
// stacks from the top, by no more than the resident size.
void guess_from_ends(PageRange range, Page resident_pages, AnonymousLayout& layout) {
  if (range.size() <= 2 * resident_pages) {
    layout.likely.push_back(range);
    return;
  }
  const PageRange middle{range.begin + resident_pages, range.end - resident_pages};
  layout.likely.push_back({range.begin, middle.begin});
  layout.likely.push_back({middle.end, range.end});
  layout.unexplored.push_back(middle);
}

}  // namespace

AnonymousLayout find_anonymous_layout(std::string_view maps, const PageMap& page_map,
                                      Page resident_pages) {
  std::vector<PageRange> ranges = private_writable_ranges(maps);
  if (total_size(ranges) <= resident_pages + resident_pages / 4) return {std::move(ranges), {}};

  AnonymousLayout layout;
  const Page stride = std::max(kShortestStride, resident_pages / kStridesPerProcess);
  int scans_left = kMostScans;
  for (PageRange range : ranges) {
    if (range.size() > kShortestStride) {
      range = skip_holes(range, page_map, stride, scans_left, layout.likely);
    }
    if (range.size() > 0) guess_from_ends(range, resident_pages, layout);
  }
  return layout;
}

}  // namespace rv::memory
