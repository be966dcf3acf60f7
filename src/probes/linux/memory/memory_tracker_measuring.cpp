// The part of MemoryTracker that plans measurements and takes in their results.

#include <algorithm>

#include "probes/linux/memory/memory_tracker.hpp"

namespace rv::memory {
namespace {

// A rate is not learnt from fewer changed bytes.
constexpr double kLeastTellingBytes = 256 << 10;
// The reader has faults of its own too, so only this much is put down to each fork. Reading a
// Python's stacks and errors copies about half of it.
constexpr double kMostCopiedByReader = 256 << 10;
// These are shares of the job's memory.
constexpr double kNegligibleShare = 0.001;
constexpr double kNotableRelease = 0.002;
constexpr double kNotableRewrite = 0.01;

}  // namespace

std::vector<std::unique_ptr<Measurement>> MemoryTracker::plan(MemoryKind kind, double job_bytes,
                                                              CountingTools tools) const {
  std::vector<std::unique_ptr<Measurement>> measurements;
  for (const auto& [id, doubt] : doubt_by_group(kind)) {
    if (doubt.possible_with_huge_pages <= kNegligibleShare * job_bytes) continue;
    Group group;
    std::map<SubjectId, std::size_t> places;
    double rewritten = 0;
    for (const auto& [subject, member] : members_) {
      if (group_of(member, kind) != id || !shares(member, kind)) continue;
      const auto source = places.find(member.source);
      group.push_back(
          {member.counters, source == places.end() ? std::nullopt : std::optional(source->second),
           static_cast<double>(member.counters.resident[kind]), member.parts[kind].own,
           member.most_inherited, member.was_found_running ? 0 : member.rewritten_before_fork});
      places[subject] = group.size() - 1;
      group.back().has_forked = member.has_forked;
      if (member.source != kNoSubject && member.source == member.counters.parent) {
        group.back().in_ancestors = member.parts[kind].counted.in_ancestors;
        if (const auto before = member.lost_by_parent_at_fork)
          group.back().lost_by_source = members_.at(member.source).lost - *before;
      }
      if (member.source == kNoSubject) continue;
      rewritten += member.was_found_running ? job_bytes : member.rewritten_before_fork;
    }
    const bool compare_contents =
        kind == MemoryKind::Anonymous && rewritten > kNotableRewrite * job_bytes;
    measurements.push_back(
        std::make_unique<Measurement>(std::move(group), kind, job_bytes, compare_contents, tools));
  }
  return measurements;
}

bool MemoryTracker::doubt_copies_by_reader(double bytes) {
  double left = bytes;
  for (auto& [subject, member] : members_) {
    if (member.source == kNoSubject) continue;
    const double copied = std::min(left, kMostCopiedByReader - member.copied_by_reader);
    member.copied_by_reader += copied;
    member.parts[MemoryKind::Anonymous].unexplained += copied;
    left -= copied;
  }
  changed_between_ticks_ += bytes - left;
  return left < bytes;
}

void MemoryTracker::reread(const Measurement& measurement, const AddressSpaces& spaces) {
  for (std::size_t place = 0; place < measurement.group().size(); ++place) {
    const auto entry = members_.find(measurement.group()[place].counters.subject);
    if (entry == members_.end() || measurement.is_presumed(place)) continue;
    MemoryCounters ended = entry->second.counters;
    ended.resident = {};
    changed_between_ticks_ +=
        advance(entry->second, spaces.reread(entry->second.counters).value_or(ended));
  }
}

bool MemoryTracker::apply(Measurement& measurement) {
  const MemoryKind kind = measurement.kind();
  std::vector<Member*> group;  // Null where it has ended.
  std::vector<double> resident;
  double released = 0;
  for (const GroupMember& one : measurement.group()) {
    const auto entry = members_.find(one.counters.subject);
    const bool lives =
        entry != members_.end() && entry->second.counters.execs == one.counters.execs;
    Member* member = group.emplace_back(lives ? &entry->second : nullptr);
    resident.push_back(lives ? member->counters.resident[kind] : 0);
    if (lives) released += member->previous_resident[kind] - resident.back();
  }
  // Memory that is being unmapped leaves the page map at once, but the counters only slowly. Until
  // they have settled it would be counted for two processes.
  if (!measurement.is_exact() && released > kNotableRelease * std::ranges::max(resident))
    return false;

  auto counts = measurement.finish(resident);
  learn_rates(group, kind, counts);
  for (std::size_t place = 0; place < group.size(); ++place) {
    Member* member = group[place];
    if (member == nullptr) continue;
    Part& part = member->parts[kind];
    if (const auto& count = counts[place]) {
      part.counted = *count;
      part.own = count->own;
    } else if (measurement.borrows_address_space(place)) {
      member->borrows_address_space = true;
      part.counted = {.resident = resident[place]};
      part.own = 0;
    } else {
      part.counted.perhaps_own += doubt_of(*member, kind).likely;
      part.counted.resident = resident[place];
      part.counted.own = part.own;
    }
    // What changed during the measurement may have been missed.
    part.baseline = measurement.counters_before(place);
    part.unexplained = 0;
  }
  // So may the pages of a member that ended, if they were counted for it.
  const bool has_lost_member = std::ranges::count(resident, 0) > 0 && kind == MemoryKind::Anonymous;
  const auto heir = std::ranges::find_if(group, [](Member* member) { return member != nullptr; });
  if (has_lost_member && heir != group.end())
    (*heir)->parts[kind].unexplained = std::ranges::max(resident);
  return true;
}

void MemoryTracker::learn_rates(const std::vector<Member*>& group, MemoryKind kind,
                                const std::vector<std::optional<PageCount>>& counts) {
  struct Sums {
    double found = 0;
    double changed = 0;

    std::optional<double> rate() const {
      if (changed < kLeastTellingBytes) return std::nullopt;
      return std::clamp(found / changed, 0.0, 1.0);
    }
  };
  const auto learn = [kind](Member& member, const Sums& sums) {
    const auto rate = sums.rate();
    if (!rate) return;
    Part& part = member.parts[kind];
    part.rate = rate;
    part.recent_rate = std::max(*rate, part.recent_rate / 4);
  };
  // When a source copies a page, the old one is counted for one of its forks.
  Sums of_sources;
  std::map<SubjectId, Sums> of_children;
  for (std::size_t place = 0; place < group.size(); ++place) {
    Member* member = group[place];
    const auto& count = counts[place];
    if (member == nullptr || !count) continue;
    const Sums own{count->own - member->parts[kind].own, changed(*member, kind)};
    of_sources.found += own.found;
    if (kind == MemoryKind::Anonymous && member->forks > 0) {
      of_sources.changed += own.changed;
      continue;
    }
    learn(*member, own);
    const double explained = std::clamp(own.found, 0.0, own.changed);
    of_sources.found -= explained;
    of_children[member->counters.parent].found += explained;
    of_children[member->counters.parent].changed += own.changed;
  }
  for (Member* member : group) {
    if (kind == MemoryKind::Anonymous && member != nullptr && member->forks > 0)
      learn(*member, of_sources);
  }
  for (const auto& [subject, sums] : of_children) {
    const auto parent = members_.find(subject);
    if (parent != members_.end() && sums.rate())
      parent->second.parts[kind].rate_of_children = sums.rate();
  }
}

}  // namespace rv::memory
