#include "probes/linux/memory/fork_ledger.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace rv::memory {
namespace {

constexpr std::size_t kMostAncestors = 3;
constexpr std::size_t kMostSiblings = 3;
// The kernel maps this many pages of a file for one read fault.
constexpr double kFaultAround = 16;
// However fruitless its samples, a process's doubt keeps this much weight.
constexpr double kLeastYield = 1.0 / 64;
// A prediction may run this many times as far as the last sample confirmed.
constexpr double kPredictionReach = 1.5;
constexpr double kSamplingError = 0.005;
constexpr double kNotableRelease = 0.01;

double growth(std::int64_t before, std::int64_t after) {
  return static_cast<double>(std::max<std::int64_t>(0, after - before));
}

// Where the stack's address is hidden, a fork is known by being born at its parent's size.
bool looks_forked(const MemoryCounters& child, std::int64_t parent_bytes) {
  return child.execs == 0 && std::abs(child.anonymous_bytes - parent_bytes) <= parent_bytes / 4;
}

}  // namespace

void ForkLedger::advance(Member& member, const MemoryCounters& counters) {
  const MemoryCounters& old = member.counters;
  const double explained = growth(old.anonymous_bytes, counters.anonymous_bytes) +
                           (growth(old.shared_bytes, counters.shared_bytes) +
                            growth(old.file_bytes, counters.file_bytes)) /
                               kFaultAround;
  const double faulted = growth(old.minor_faults, counters.minor_faults) * page_bytes();
  const double unexplained = std::max(0.0, faulted - explained);
  const double released = growth(counters.anonymous_bytes, old.anonymous_bytes);
  member.faulted += unexplained;
  // One fault can bring a huge page, so growth does not rule copying out.
  member.stirred = faulted + released;
  member.doubt += member.stirred;
  member.is_shrinking = released > kNotableRelease * old.anonymous_bytes;
  member.previous_bytes = old.anonymous_bytes;
  member.inherited = std::min<double>(member.inherited, counters.anonymous_bytes);
  member.counters = counters;
}

double ForkLedger::observe(std::span<const MemoryCounters> processes) {
  for (const MemoryCounters& process : processes) {
    const auto [entry, born] = members_.try_emplace(process.subject);
    Member& member = entry->second;
    const bool replaced = member.counters.start_stack != process.start_stack ||
                          member.counters.execs != process.execs;
    if (born || replaced) {
      member = {.counters = process, .stirred = static_cast<double>(process.anonymous_bytes)};
      member.fresh = born;
    } else {
      advance(member, process);
    }
    member.seen = true;
  }

  std::map<std::uint64_t, Family> families;
  std::erase_if(members_, [&](const auto& entry) {
    const Member& member = entry.second;
    if (member.seen) return false;
    families[member.counters.start_stack].let_go +=
        member.counters.anonymous_bytes - member.inherited;
    return true;
  });
  link_families();
  double stirred = 0;
  for (auto& [subject, member] : members_) {
    member.seen = false;
    if (member.source != kNoSubject || member.forks > 0) stirred += member.stirred;
    Family& family = families[member.counters.start_stack];
    family.let_go += may_have_passed_on(member);
    ++family.size;
  }
  spread_doubt(families);
  return stirred;
}

// A page that one process lets go of falls to the next eldest that holds it, which can be any
// relative.
void ForkLedger::spread_doubt(const std::map<std::uint64_t, Family>& families) {
  for (auto& [subject, member] : members_) {
    if (member.source == kNoSubject) continue;
    const Family& family = families.at(member.counters.start_stack);
    member.doubt += (family.let_go - may_have_passed_on(member)) / family.size;
  }
}

double ForkLedger::may_have_passed_on(const Member& member) {
  // A fork holds nothing for its siblings while their parent still has it all.
  if (member.forks > 0) return member.stirred;
  return std::min(member.stirred, member.lost_by_source);
}

void ForkLedger::link_families() {
  std::map<std::uint64_t, Member*> eldest;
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
    } else if (const auto [first, is_eldest] = eldest.try_emplace(stack, &member);
               source == nullptr && !is_eldest) {
      source = first->second;
    }

    if (source != nullptr) {
      adopt(member, *source);
    } else {
      member.source = kNoSubject;
      member.inherited = member.doubt = 0;
    }
    member.fresh = false;
  }
}

void ForkLedger::adopt(Member& member, Member& source) {
  const double resident = member.counters.anonymous_bytes;
  if (member.fresh) {
    // A fork starts with all that its parent had, at some moment since the last tick.
    const double offered = std::max(source.previous_bytes, source.counters.anonymous_bytes);
    const double faulted = static_cast<double>(member.counters.minor_faults) * page_bytes();
    const double grown = std::clamp(resident - offered, 0.0, faulted);
    member.inherited = resident - grown;
    member.most_inherited = resident;
    member.faulted = faulted - grown;
    member.doubt = member.faulted + std::abs(resident - offered) + source.stirred;
    // The newcomer makes all its parent's pages look shared, even those that the parent and the
    // older siblings have long held apart, so their later samples count only if they are lower.
    for (auto& [subject, elder] : members_) {
      if (&elder == &member) break;
      if (&elder != &source && elder.source != source.counters.subject) continue;
      elder.most_inherited = std::min(elder.most_inherited, elder.inherited * (1 + kSamplingError));
    }
  } else if (member.source != source.counters.subject) {
    member.doubt += member.inherited;
    member.lost_by_source = resident;
  }
  member.source = source.counters.subject;
  member.lost_by_source += source.stirred;
  // What the source copies or frees falls first to its eldest fork.
  member.doubt += source.stirred / ++source.forks;
}

double ForkLedger::inherited_now(const Member& member) const {
  if (member.source == kNoSubject) return 0;
  if (member.borrows_address_space) return member.counters.anonymous_bytes;
  const Lesson& lesson = members_.at(member.source).lesson;
  const double copied =
      std::min(member.faulted * lesson.copies_per_fault, lesson.copied_bytes * kPredictionReach);
  return std::max(0.0, member.inherited - copied);
}

ForkLedger::Share ForkLedger::share_of(SubjectId subject) const {
  const Member& member = members_.at(subject);
  if (member.borrows_address_space && member.source != kNoSubject) return {};
  return {member.counters.anonymous_bytes - member.inherited,
          member.inherited - inherited_now(member)};
}

double ForkLedger::possible_doubt(const Member& member) {
  return std::min<double>(member.doubt, member.counters.anonymous_bytes);
}

// Memory that is being unmapped leaves the page map at once but the counters only slowly, so a
// sample would count it both for the fork and for its source.
bool ForkLedger::can_be_sampled(const Member& member) const {
  return member.source != kNoSubject && !members_.at(member.source).is_shrinking;
}

ForkLedger::Doubt ForkLedger::doubt() const {
  Doubt total;
  for (const auto& [subject, member] : members_) {
    if (!can_be_sampled(member)) continue;
    total.possible += possible_doubt(member);
    total.likely += possible_doubt(member) * member.yield;
  }
  return total;
}

ForkQuestion ForkLedger::question_about(const Member& member) const {
  const MemoryCounters& process = member.counters;
  ForkQuestion question{.process = process, .youngest = true};
  for (SubjectId ancestor = member.source;
       ancestor != kNoSubject && question.elders.size() < kMostAncestors;
       ancestor = members_.at(ancestor).source) {
    question.elders.push_back(members_.at(ancestor).counters);
  }
  const std::size_t most_elders = question.elders.size() + kMostSiblings;
  if (process.anonymous_bytes > 0) {
    question.expected_inherited_share = inherited_now(member) / process.anonymous_bytes;
  }
  // The nearest elder siblings were forked from the most similar memory.
  for (auto other = members_.rbegin(); other != members_.rend(); ++other) {
    const Member& relative = other->second;
    if (relative.counters.start_stack != process.start_stack) continue;
    if (other->first > process.subject) question.youngest = false;
    if (other->first < process.subject && relative.source == member.source &&
        question.elders.size() < most_elders) {
      question.elders.push_back(relative.counters);
    }
  }
  return question;
}

void ForkLedger::verify(AddressSpaces& spaces, Random& random) {
  const auto urgency = [this](const auto& entry) {
    return can_be_sampled(entry.second) ? entry.second.doubt * entry.second.yield : 0;
  };
  const auto chosen = std::ranges::max_element(members_, {}, urgency);
  if (chosen == members_.end() || !can_be_sampled(chosen->second)) return;
  Member& member = chosen->second;

  const auto answer = sample_fork(question_about(member), spaces, random);
  if (!answer) {
    member.doubt /= 4;
    return;
  }
  double found = std::min({static_cast<double>(answer->inherited_bytes), member.most_inherited,
                           static_cast<double>(member.counters.anonymous_bytes)});
  if (member.forks > 0) {
    // Two ranks that each share an address with their own workers look as if they shared it with
    // each other. They can only where their parent once had the page too.
    found = std::min(found, answer->held_by_first_elder_bytes + member.lost_by_source);
  }
  const double copied = std::max(0.0, member.inherited - found);
  if (member.faulted > member.doubt / 16) {
    members_.at(member.source).lesson = {std::min(1.0, copied / member.faulted),
                                         std::min(copied, member.faulted)};
  }
  // One fruitless sample may be chance.
  member.yield = std::clamp(copied / std::max(1.0, possible_doubt(member)),
                            std::max(kLeastYield, member.yield / 4), 1.0);
  member.borrows_address_space = answer->borrows_address_space;
  member.inherited = found;
  member.faulted = member.doubt = 0;
}

}  // namespace rv::memory
