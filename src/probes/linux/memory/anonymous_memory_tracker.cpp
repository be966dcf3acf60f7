#include "probes/linux/memory/anonymous_memory_tracker.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace rv::memory {
namespace {

constexpr std::size_t kMostAncestors = 3;
constexpr std::size_t kMostSiblings = 3;
// The kernel maps this many pages of a file for one read fault.
constexpr double kFaultAround = 16;
// A process's uncertainty keeps at least this weight, even if its samples never find a change.
constexpr double kLeastConfirmedShare = 1.0 / 64;
// Predicted copying is limited to this multiple of what the last sample found.
constexpr double kPredictionReach = 1.5;
constexpr double kSamplingError = 0.005;
constexpr double kNotableRelease = 0.01;

double growth(std::int64_t before, std::int64_t after) {
  return static_cast<double>(std::max<std::int64_t>(0, after - before));
}

// When the stack's address is hidden, a fork is recognised by starting at about its parent's size.
bool looks_forked(const MemoryCounters& child, std::int64_t parent_bytes) {
  return child.execs == 0 && std::abs(child.anonymous_bytes - parent_bytes) <= parent_bytes / 4;
}

}  // namespace

void AnonymousMemoryTracker::advance(Member& member, const MemoryCounters& counters) {
  const MemoryCounters& old = member.counters;
  const double explained = growth(old.anonymous_bytes, counters.anonymous_bytes) +
                           (growth(old.shared_bytes, counters.shared_bytes) +
                            growth(old.file_bytes, counters.file_bytes)) /
                               kFaultAround;
  const double faulted = growth(old.minor_faults, counters.minor_faults) * page_bytes();
  const double unexplained = std::max(0.0, faulted - explained);
  const double released = growth(counters.anonymous_bytes, old.anonymous_bytes);
  member.faulted += unexplained;
  // One fault can map a huge page, so growth in size does not prove that no page was copied.
  member.changed_bytes = faulted + released;
  member.uncertainty += member.changed_bytes;
  member.is_shrinking = released > kNotableRelease * old.anonymous_bytes;
  member.previous_bytes = old.anonymous_bytes;
  member.inherited = std::min<double>(member.inherited, counters.anonymous_bytes);
  member.counters = counters;
}

double AnonymousMemoryTracker::observe(std::span<const MemoryCounters> processes) {
  for (const MemoryCounters& process : processes) {
    const auto [entry, born] = members_.try_emplace(process.subject);
    Member& member = entry->second;
    const bool replaced = member.counters.start_stack != process.start_stack ||
                          member.counters.execs != process.execs;
    if (born || replaced) {
      member = {.counters = process, .changed_bytes = static_cast<double>(process.anonymous_bytes)};
      member.fresh = born;
    } else {
      advance(member, process);
    }
    member.seen = true;
  }

  std::map<std::uint64_t, ForkFamily> families;
  std::erase_if(members_, [&](const auto& entry) {
    const Member& member = entry.second;
    if (member.seen) return false;
    families[member.counters.start_stack].released_bytes +=
        member.counters.anonymous_bytes - member.inherited;
    return true;
  });
  link_families();
  double changed_bytes = 0;
  for (auto& [subject, member] : members_) {
    member.seen = false;
    if (member.source != kNoSubject || member.forks > 0) changed_bytes += member.changed_bytes;
    ForkFamily& family = families[member.counters.start_stack];
    family.released_bytes += may_have_passed_on(member);
    ++family.size;
  }
  spread_uncertainty(families);
  return changed_bytes;
}

// When a process releases a shared page, the page is counted for the next oldest process that holds
// it. That can be any relative, so the uncertainty is spread over the family.
void AnonymousMemoryTracker::spread_uncertainty(
    const std::map<std::uint64_t, ForkFamily>& families) {
  for (auto& [subject, member] : members_) {
    if (member.source == kNoSubject) continue;
    const ForkFamily& family = families.at(member.counters.start_stack);
    member.uncertainty += (family.released_bytes - may_have_passed_on(member)) / family.size;
  }
}

double AnonymousMemoryTracker::may_have_passed_on(const Member& member) {
  // A process with no forks passes pages to its siblings only if their parent no longer holds them.
  if (member.forks > 0) return member.changed_bytes;
  return std::min(member.changed_bytes, member.lost_by_source);
}

void AnonymousMemoryTracker::link_families() {
  std::map<std::uint64_t, Member*> oldest;
  for (auto& [subject, member] : members_) {
    member.forks = 0;
    const std::uint64_t stack = member.counters.start_stack;
    const auto parent = members_.find(member.counters.parent);
    Member* source = nullptr;
    if (parent != members_.end() && parent->first < subject &&
        parent->second.counters.start_stack == stack) {
      source = &parent->second;
    }
    if (stack == 0) {
      const bool forked =
          source != nullptr &&
          (member.fresh ? looks_forked(member.counters, source->counters.anonymous_bytes)
                        : member.source == parent->first);
      if (!forked) source = nullptr;
    } else if (const auto [first, is_oldest] = oldest.try_emplace(stack, &member);
               source == nullptr && !is_oldest) {
      source = first->second;
    }

    if (source != nullptr) {
      link_to_source(member, *source);
    } else {
      member.source = kNoSubject;
      member.inherited = member.uncertainty = 0;
    }
    member.fresh = false;
  }
}

void AnonymousMemoryTracker::link_to_source(Member& member, Member& source) {
  const double resident = member.counters.anonymous_bytes;
  if (member.fresh) {
    // A fork starts with all the memory that its parent had at some moment since the last tick.
    const double offered = std::max(source.previous_bytes, source.counters.anonymous_bytes);
    const double faulted = static_cast<double>(member.counters.minor_faults) * page_bytes();
    const double grown = std::clamp(resident - offered, 0.0, faulted);
    member.inherited = resident - grown;
    member.most_inherited = resident;
    member.faulted = faulted - grown;
    member.uncertainty = member.faulted + std::abs(resident - offered) + source.changed_bytes;
    // A new fork makes all of its parent's pages look shared, even those that the parent no longer
    // shares with the older forks. So later samples of those forks may only lower their inherited
    // bytes.
    for (auto& [subject, older] : members_) {
      if (&older == &member) break;
      if (&older != &source && older.source != source.counters.subject) continue;
      older.most_inherited = std::min(older.most_inherited, older.inherited * (1 + kSamplingError));
    }
  } else if (member.source != source.counters.subject) {
    member.uncertainty += member.inherited;
    member.lost_by_source = resident;
  }
  member.source = source.counters.subject;
  member.lost_by_source += source.changed_bytes;
  // Pages that the source copies or frees are most likely to be counted for its oldest fork next.
  member.uncertainty += source.changed_bytes / ++source.forks;
}

double AnonymousMemoryTracker::inherited_now(const Member& member) const {
  if (member.source == kNoSubject) return 0;
  if (member.borrows_address_space) return member.counters.anonymous_bytes;
  const CopyRate& copy_rate = members_.at(member.source).copy_rate;
  const double copied = std::min(member.faulted * copy_rate.copies_per_fault,
                                 copy_rate.copied_bytes * kPredictionReach);
  return std::max(0.0, member.inherited - copied);
}

AnonymousMemoryTracker::Share AnonymousMemoryTracker::share_of(SubjectId subject) const {
  const Member& member = members_.at(subject);
  if (member.borrows_address_space && member.source != kNoSubject) return {};
  return {member.counters.anonymous_bytes - member.inherited,
          member.inherited - inherited_now(member)};
}

double AnonymousMemoryTracker::possible_uncertainty(const Member& member) {
  return std::min<double>(member.uncertainty, member.counters.anonymous_bytes);
}

// Memory that is being unmapped leaves the page map at once, but the counters only slowly. A sample
// taken while the source shrinks would count it for both the fork and the source.
bool AnonymousMemoryTracker::can_be_sampled(const Member& member) const {
  return member.source != kNoSubject && !members_.at(member.source).is_shrinking;
}

AnonymousMemoryTracker::Uncertainty AnonymousMemoryTracker::uncertainty() const {
  Uncertainty total;
  for (const auto& [subject, member] : members_) {
    if (!can_be_sampled(member)) continue;
    total.possible += possible_uncertainty(member);
    total.likely += possible_uncertainty(member) * member.confirmed_share;
  }
  return total;
}

ForkSampleRequest AnonymousMemoryTracker::request_for(const Member& member) const {
  const MemoryCounters& process = member.counters;
  ForkSampleRequest request{.process = process, .youngest = true};
  for (SubjectId ancestor = member.source;
       ancestor != kNoSubject && request.older_relatives.size() < kMostAncestors;
       ancestor = members_.at(ancestor).source) {
    request.older_relatives.push_back(members_.at(ancestor).counters);
  }
  const std::size_t most_relatives = request.older_relatives.size() + kMostSiblings;
  if (process.anonymous_bytes > 0) {
    request.expected_inherited_share = inherited_now(member) / process.anonymous_bytes;
  }
  // Of the older siblings, the youngest were forked from the most similar memory, so they come
  // first.
  for (auto other = members_.rbegin(); other != members_.rend(); ++other) {
    const Member& relative = other->second;
    if (relative.counters.start_stack != process.start_stack) continue;
    if (other->first > process.subject) request.youngest = false;
    if (other->first < process.subject && relative.source == member.source &&
        request.older_relatives.size() < most_relatives) {
      request.older_relatives.push_back(relative.counters);
    }
  }
  return request;
}

void AnonymousMemoryTracker::verify(AddressSpaces& spaces, Random& random) {
  const auto urgency = [this](const auto& entry) {
    return can_be_sampled(entry.second) ? entry.second.uncertainty * entry.second.confirmed_share
                                        : 0;
  };
  const auto chosen = std::ranges::max_element(members_, {}, urgency);
  if (chosen == members_.end() || !can_be_sampled(chosen->second)) return;
  Member& member = chosen->second;

  const auto result = sample_fork(request_for(member), spaces, random);
  if (!result) {
    member.uncertainty /= 4;
    return;
  }
  double found = std::min({static_cast<double>(result->inherited_bytes), member.most_inherited,
                           static_cast<double>(member.counters.anonymous_bytes)});
  if (member.forks > 0) {
    // Two ranks that each share a page at the same address with their own workers look as if they
    // shared it with each other. They really can only if their parent once had that page, which
    // limits the result.
    found = std::min(found, result->held_by_first_relative_bytes + member.lost_by_source);
  }
  const double copied = std::max(0.0, member.inherited - found);
  if (member.faulted > member.uncertainty / 16) {
    members_.at(member.source).copy_rate = {std::min(1.0, copied / member.faulted),
                                            std::min(copied, member.faulted)};
  }
  // The share falls gradually, because one sample may find nothing by chance.
  member.confirmed_share =
      std::clamp(copied / std::max(1.0, possible_uncertainty(member)),
                 std::max(kLeastConfirmedShare, member.confirmed_share / 4), 1.0);
  member.borrows_address_space = result->borrows_address_space;
  member.inherited = found;
  member.faulted = member.uncertainty = 0;
}

}  // namespace rv::memory
