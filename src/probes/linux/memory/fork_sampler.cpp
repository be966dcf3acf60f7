#include "probes/linux/memory/fork_sampler.hpp"

#include <algorithm>
#include <cmath>

#include "probes/linux/memory/anonymous_layout.hpp"

namespace rv::memory {
namespace {

constexpr Page kStrata = 256;
constexpr Page kMostStrata = 4 * kStrata;
// The size is odd, so that blocks do not line up with a job's power-of-two strides.
constexpr Page kBlockPages = 15;
// A sample that finds the resident size to within this share has found all of it.
constexpr double kCoverageTolerance = 0.1;

struct ByteCounts {
  double resident = 0;
  double inherited = 0;
  double from_other_relatives = 0;
};

// A sampled block that has shared pages whose other holder is not known yet.
struct OpenBlock {
  Page first = 0;
  std::vector<PageState> states;
};

bool has_shared_page(const OpenBlock& block) {
  return std::ranges::any_of(block.states, &PageState::shared_with_fork);
}

// Clears the pages of `blocks` that `older` holds too, and returns their number. Forks keep their
// addresses, so a page that is shared at the same address in both is taken to be the same page.
int remove_pages_shared_with(const PageMap& older, std::vector<OpenBlock>& blocks) {
  int claimed = 0;
  std::vector<PageState> theirs;
  for (OpenBlock& block : blocks) {
    theirs.resize(block.states.size());
    if (!older.read(block.first, theirs)) break;
    for (std::size_t page = 0; page < theirs.size(); ++page) {
      if (!block.states[page].shared_with_fork() || !theirs[page].shared_with_fork()) continue;
      block.states[page] = {};
      ++claimed;
    }
  }
  std::erase_if(blocks, [](const OpenBlock& block) { return !has_shared_page(block); });
  return claimed;
}

std::optional<ByteCounts> count_bytes(const PageSample& sample, const PageMap& page_map,
                                      const ForkSampleRequest& request, AddressSpaces& spaces) {
  double resident = 0;
  double shared = 0;
  std::vector<OpenBlock> open;
  for (const Block& block : sample.blocks) {
    OpenBlock read{block.pages.begin, std::vector<PageState>(block.pages.size())};
    if (!page_map.read(read.first, read.states)) return std::nullopt;
    resident += std::ranges::count_if(read.states, &PageState::anonymous);
    shared += std::ranges::count_if(read.states, &PageState::shared_with_fork);
    if (has_shared_page(read)) open.push_back(std::move(read));
  }

  double inherited = request.youngest ? shared : 0;
  double from_other_relatives = 0;
  for (const MemoryCounters& relative : request.older_relatives) {
    const int pid = relative.pid;
    if (inherited == shared) break;
    const auto older = spaces.page_map(pid);
    if (!older) return std::nullopt;
    const int claimed = remove_pages_shared_with(*older, open);
    inherited += claimed;
    if (pid != request.older_relatives.front().pid) from_other_relatives += claimed;
    // A relative that exits during the read would seem to share nothing, so the sample is dropped.
    if (inherited < shared && !spaces.anonymous_bytes(pid)) return std::nullopt;
  }
  const double bytes = sample.weight * page_bytes();
  return ByteCounts{resident * bytes, inherited * bytes, from_other_relatives * bytes};
}

// Reconciles the sample with the kernel's exact count of resident bytes.
double scale_to_resident(ByteCounts found, double resident, double share_of_unfound) {
  if (found.resident > resident * (1 + kCoverageTolerance)) {
    // Memory that was only ever read maps the kernel's zero page: shared, but not resident.
    return std::max(0.0, resident - (found.resident - found.inherited));
  }
  if (found.resident < resident * (1 - kCoverageTolerance)) {
    return found.inherited + (resident - found.resident) * share_of_unfound;
  }
  return found.resident > 0 ? resident * found.inherited / found.resident : 0;
}

// The counters were read before the sample. Memory that an older relative has freed since then is
// still in that relative's figure, and must not be added to the fork's as well.
std::int64_t freed_by_older_relatives(const ForkSampleRequest& request,
                                      const AddressSpaces& spaces) {
  std::int64_t freed = 0;
  for (const MemoryCounters& older : request.older_relatives) {
    freed = std::max(freed, older.anonymous_bytes - spaces.anonymous_bytes(older.pid).value_or(0));
  }
  return freed;
}

}  // namespace

std::optional<ForkSampleResult> sample_fork(const ForkSampleRequest& request, AddressSpaces& spaces,
                                            Random& random) {
  const int pid = request.process.pid;
  const auto page_map = spaces.page_map(pid);
  if (!page_map) return std::nullopt;
  if (spaces.are_one(pid, request.older_relatives.front().pid)) {
    return ForkSampleResult{request.process.anonymous_bytes, request.process.anonymous_bytes, true};
  }
  const auto maps = spaces.maps(pid);
  const auto before = spaces.anonymous_bytes(pid);
  if (!maps || !before) return std::nullopt;

  const Page resident_pages = std::max<std::int64_t>(1, *before / page_bytes());
  const AnonymousLayout layout = find_anonymous_layout(*maps, *page_map, resident_pages);
  const Page strata =
      std::clamp(kStrata * total_size(layout.likely) / resident_pages, kStrata, kMostStrata);
  const auto found = count_bytes(draw_sample(layout.likely, strata, kBlockPages, random), *page_map,
                                 request, spaces);
  if (!found) return std::nullopt;

  double share_of_unfound = request.expected_inherited_share;
  if (found->resident < *before * (1 - kCoverageTolerance)) {
    const auto regions = page_map->probe_resident_regions(layout.unexplored);
    const auto rest =
        count_bytes(draw_sample(regions, kStrata, kBlockPages, random), *page_map, request, spaces);
    if (rest && rest->resident > 0) share_of_unfound = rest->inherited / rest->resident;
  }

  const auto after = spaces.anonymous_bytes(pid);
  if (!after || spaces.start_stack(pid) != request.process.start_stack) return std::nullopt;
  const double resident = static_cast<double>(*before + *after) / 2;
  const double freed = std::max(0.0, request.process.anonymous_bytes - resident) +
                       freed_by_older_relatives(request, spaces);
  const double inherited = scale_to_resident(*found, resident, share_of_unfound) + freed;
  return ForkSampleResult{std::llround(inherited),
                          std::llround(std::max(0.0, inherited - found->from_other_relatives))};
}

}  // namespace rv::memory
