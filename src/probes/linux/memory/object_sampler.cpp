#include "probes/linux/memory/object_sampler.hpp"

#include <algorithm>
#include <tuple>

namespace rv::memory {
namespace {

constexpr Page kObjectBlockPages = 15;
constexpr Page kSharedMemoryStrata = 192;
constexpr Page kFileStrata = 128;
// The most page-map reads for one process, however often it maps the same object.
constexpr int kMostReadsPerProcess = 1024;

// A part of an object, as one process has mapped it.
struct View {
  ObjectId object;
  PageRange offsets;
  Page address = 0;
};

// The parts of objects that any process maps, in order and without overlaps.
struct Extents {
  std::vector<ObjectId> objects;
  std::vector<PageRange> offsets;
};

std::vector<View> read_views(int pid, ObjectKind kind, AddressSpaces& spaces) {
  std::vector<View> views;
  std::string_view maps = spaces.maps(pid).value_or("");
  while (!maps.empty()) {
    const auto mapping = take_mapping(maps);
    if (!mapping || mapping->object.device == 0 || !mapping->accessible) continue;
    if (spaces.is_shared_memory(pid, *mapping) != (kind == ObjectKind::SharedMemory)) continue;
    const PageRange offsets{mapping->offset, mapping->offset + mapping->pages.size()};
    views.push_back({mapping->object, offsets, mapping->pages.begin});
  }
  return views;
}

Extents merge_views(const std::vector<std::vector<View>>& processes) {
  std::vector<View> all;
  for (const auto& views : processes) all.insert(all.end(), views.begin(), views.end());
  std::ranges::sort(all, {},
                    [](const View& view) { return std::tie(view.object, view.offsets.begin); });
  Extents extents;
  for (const View& view : all) {
    if (!extents.objects.empty() && extents.objects.back() == view.object &&
        view.offsets.begin <= extents.offsets.back().end) {
      extents.offsets.back().end = std::max(extents.offsets.back().end, view.offsets.end);
    } else {
      extents.objects.push_back(view.object);
      extents.offsets.push_back(view.offsets);
    }
  }
  return extents;
}

// A block of the sample, and the number of sampled pages before it.
struct SampledBlock {
  ObjectId object;
  PageRange offsets;
  std::size_t position = 0;
};

struct Hit {
  std::size_t position = 0;
  bool mapped_once = false;
};

// Returns the sampled pages that are resident in one process. A page that it maps twice is listed
// twice, because the kernel counts it twice.
std::vector<Hit> find_hits(const PageMap& page_map, const std::vector<View>& views,
                           const std::vector<SampledBlock>& blocks) {
  std::vector<Hit> hits;
  std::vector<PageState> states;
  int reads = 0;
  for (const View& view : views) {
    auto block = std::ranges::partition_point(blocks, [&](const SampledBlock& each) {
      return std::tie(each.object, each.offsets.end) <= std::tie(view.object, view.offsets.begin);
    });
    for (; block != blocks.end() && block->object == view.object; ++block) {
      const Page begin = std::max(block->offsets.begin, view.offsets.begin);
      const Page end = std::min(block->offsets.end, view.offsets.end);
      if (begin >= end) break;
      if (++reads > kMostReadsPerProcess) return hits;
      states.resize(end - begin);
      if (!page_map.read(view.address + (begin - view.offsets.begin), states)) return {};
      const std::size_t first = block->position + (begin - block->offsets.begin);
      for (std::size_t page = 0; page < states.size(); ++page) {
        if (states[page].of_object()) hits.push_back({first + page, states[page].mapped_once()});
      }
    }
  }
  return hits;
}

// Returns the range from the first resident page to the last, or the whole range if that is
// unknown.
PageRange resident_extent(PageRange range, const PageMap& page_map) {
  constexpr Page kWorthScanning = 1 << 14;
  constexpr Page kWorthTrying = 1 << 17;
  constexpr int kHalvings = 12;
  if (range.size() < kWorthScanning) return range;
  const auto first = page_map.first_resident(range);
  if (!first) {
    if (range.size() < kWorthTrying) return range;
    const auto regions = page_map.probe_resident_regions({&range, 1});
    return regions.empty() ? range : PageRange{regions.front().begin, regions.back().end};
  }
  Page last_resident = *first;
  for (int halving = 0; halving < kHalvings && last_resident + 1 < range.end; ++halving) {
    const Page middle = last_resident + (range.end - last_resident) / 2;
    const Page found = page_map.first_resident({middle, range.end}).value_or(middle);
    if (found == range.end) {
      range.end = middle;
    } else {
      last_resident = found;
    }
  }
  return {*first, range.end};
}

// Leaves out what is not resident at the ends of a view, such as the unused part of an object
// store.
void trim_view(View& view, const PageMap& page_map) {
  const PageRange kept =
      resident_extent({view.address, view.address + view.offsets.size()}, page_map);
  const Page begin = view.offsets.begin + (kept.begin - view.address);
  view = {view.object, {begin, begin + kept.size()}, kept.begin};
}

}  // namespace

std::vector<std::optional<Overlap>> sample_objects(std::span<const int> pids, ObjectKind kind,
                                                   AddressSpaces& spaces, Random& random) {
  constexpr std::size_t kMostTrimmed = 4;
  std::vector<std::vector<View>> views(pids.size());
  for (std::size_t process = 0; process < pids.size(); ++process) {
    const auto page_map = spaces.page_map(pids[process]);
    if (!page_map) continue;
    std::vector<View>& own = views[process] = read_views(pids[process], kind, spaces);
    std::ranges::sort(own, std::greater{}, [](const View& view) { return view.offsets.size(); });
    for (View& view : std::span(own).first(std::min(own.size(), kMostTrimmed))) {
      trim_view(view, *page_map);
    }
  }

  const Extents extents = merge_views(views);
  const Page strata = kind == ObjectKind::SharedMemory ? kSharedMemoryStrata : kFileStrata;
  std::vector<SampledBlock> blocks;
  std::size_t sampled = 0;
  for (const Block& drawn :
       draw_sample(extents.offsets, strata, kObjectBlockPages, random).blocks) {
    blocks.push_back({extents.objects[drawn.range], drawn.pages, sampled});
    sampled += drawn.pages.size();
  }

  std::vector<std::vector<Hit>> hits(pids.size());
  std::vector<int> holders(sampled);
  for (std::size_t process = 0; process < pids.size(); ++process) {
    if (views[process].empty()) continue;
    if (const auto page_map = spaces.page_map(pids[process])) {
      hits[process] = find_hits(*page_map, views[process], blocks);
    }
    for (const Hit& hit : hits[process]) ++holders[hit.position];
  }

  std::vector<std::optional<Overlap>> overlaps(pids.size());
  for (std::size_t process = 0; process < pids.size(); ++process) {
    if (hits[process].empty()) continue;
    const double each = 1.0 / hits[process].size();
    Overlap& overlap = overlaps[process].emplace();
    for (const Hit& hit : hits[process]) {
      overlap.proportional += each / holders[hit.position];
      if (holders[hit.position] == 1) overlap.sole += each;
      if (hit.mapped_once) overlap.exclusive += each;
    }
  }
  return overlaps;
}

}  // namespace rv::memory
