#include "probes/linux/memory/measurement.hpp"

#include <algorithm>
#include <cmath>

namespace rv::memory {
namespace {

// An exact count locks a process's address space for about 35 ns a page, so 5 ms at most.
constexpr double kMostPagesOfSmallProcess = 1 << 17;
// It takes longer than sampling, so a large family of small processes is sampled too.
constexpr double kMostPagesOfSmallFamily = 1 << 23;

constexpr double kStrataOfFiles = 48;
constexpr double kLeastStrata = 96;
constexpr double kMostStrata = 512;
// A process that maps a segment twice has more resident than the whole job holds.
constexpr double kMostShare = 2;

bool is_small(const Group& group) {
  double family_pages = 0;
  for (const GroupMember& member : group) {
    double pages = 0;
    for (const double bytes : member.counters.resident.values) pages += bytes / page_bytes();
    if (pages > kMostPagesOfSmallProcess) return false;
    family_pages += pages;
  }
  return family_pages <= kMostPagesOfSmallFamily;
}

}  // namespace

double own_after_change(MemoryKind kind, double own, double change) {
  return std::max(0.0, own + (kind == MemoryKind::Anonymous ? change : std::min(change, 0.0)));
}

Measurement::Measurement(Group group, MemoryKind kind, double job_bytes, bool compare_contents,
                         CountingTools tools)
    : group_(std::move(group)),
      kind_(kind),
      is_exact_(kind == MemoryKind::Anonymous && tools.spaces.has_proportional_sizes() &&
                is_small(group_)),
      spaces_(tools.spaces),
      borrows_(group_.size()),
      presumed_(group_.size()) {
  for (GroupMember& member : group_) {
    before_.push_back(member.counters);
    // The members' errors are independent, so they add up as the square root of their number.
    const double share = std::min(kMostShare, member.resident / std::max(job_bytes, 1.0));
    const double strata = kLeastStrata * std::sqrt(group_.size()) * share;
    member.strata =
        kind == MemoryKind::File ? kStrataOfFiles : std::clamp(strata, kLeastStrata, kMostStrata);
  }
  if (is_exact_) {
    counter_ = count_forks_exactly(group_, tools);
  } else if (kind == MemoryKind::Anonymous) {
    counter_ = sample_forks(group_, compare_contents, tools);
  } else {
    counter_ = sample_objects(group_, kind, tools);
  }
}

// Workers mostly map the same parts of the same libraries. So once a few forks of one size have
// added no file pages to the count, the others of that size are taken to add none.
bool Measurement::are_its_like_empty(std::size_t place) const {
  constexpr int kEnoughForks = 3;
  constexpr double kLargestDifference = 0.15;
  constexpr double kNegligibleOwn = 0.02;
  const GroupMember& member = group_[place];
  if (kind_ != MemoryKind::File || !member.source) return false;
  int empty = 0;
  for (std::size_t other = place; other-- > 0 && empty < kEnoughForks;) {
    const auto& count = counts_[other];
    if (!count || presumed_[other] || !group_[other].source ||
        group_[other].counters.start_stack != member.counters.start_stack ||
        std::abs(count->resident - member.resident) > kLargestDifference * member.resident)
      continue;
    if (count->own > kNegligibleOwn * count->resident) return false;
    ++empty;
  }
  return empty == kEnoughForks;
}

void Measurement::count_next() {
  const std::size_t place = counts_.size();
  auto& count = counts_.emplace_back();
  GroupMember& member = group_[place];
  presumed_[place] = are_its_like_empty(place);
  if (presumed_[place]) {
    count = PageCount{.resident = member.resident};
    return;
  }
  const auto counters = spaces_.reread(member.counters);
  if (!counters) return;
  const double resident = counters->resident[kind_];
  member.expected_own = own_after_change(kind_, member.expected_own, resident - member.resident);
  member.resident = resident;
  member.counters = *counters;
  borrows_[place] =
      member.source && spaces_.are_one(counters->pid, group_[*member.source].counters.pid);
  if (borrows_[place]) return;
  count = resident > 0 ? counter_->count(place) : PageCount{};
}

std::vector<std::optional<PageCount>> Measurement::finish(const std::vector<double>& resident) {
  for (std::size_t place = 0; place < counts_.size(); ++place) {
    auto& count = counts_[place];
    if (!count) continue;
    count->own = own_after_change(kind_, count->own, resident[place] - count->resident);
    count->own = std::min(count->own, resident[place]);
    count->own_but_shared = std::min(count->own_but_shared, count->own);
    count->resident = resident[place];
  }
  counter_->finish(counts_);
  return std::move(counts_);
}

}  // namespace rv::memory
