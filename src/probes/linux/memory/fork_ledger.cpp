#include "probes/linux/memory/fork_ledger.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace rv::memory {
namespace {

constexpr std::size_t kMostElders = 4;
// The kernel maps this many pages of a file for one read fault.
constexpr double kFaultAround = 16;
// However fruitless its samples, a process's doubt keeps this much weight.
constexpr double kLeastYield = 1.0 / 64;
// A prediction may run this many times as far as the last sample confirmed.
constexpr double kPredictionReach = 1.5;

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
  member.previous_bytes = old.anonymous_bytes;
  member.inherited = std::min<double>(member.inherited, counters.anonymous_bytes);
  member.counters = counters;
}

void ForkLedger::observe(std::span<const MemoryCounters> processes) {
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
  remove_departed();
  link_families();
}

// The pages that a process held for its younger siblings pass to one of them.
void ForkLedger::remove_departed() {
  std::map<SubjectId, double> bequests;
  for (auto entry = members_.begin(); entry != members_.end();) {
    Member& member = entry->second;
    if (!std::exchange(member.seen, false)) {
      bequests[member.source] += member.counters.anonymous_bytes - member.inherited;
      entry = members_.erase(entry);
      continue;
    }
    if (const auto bequest = bequests.find(member.source); bequest != bequests.end()) {
      member.doubt += bequest->second;
      bequest->second /= 2;
    }
    ++entry;
  }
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
    member.inherited = std::min(resident, offered);
    member.most_inherited = resident;
    member.faulted =
        std::max(0.0, static_cast<double>(member.counters.minor_faults) * page_bytes() -
                          (resident - member.inherited));
    member.doubt = member.faulted + std::abs(resident - offered) + source.stirred;
    // The newcomer makes its parent's pages look shared again, even those that older siblings
    // have long held apart, so later samples of these must not be believed above today's figure.
    for (auto& [subject, sibling] : members_) {
      if (&sibling == &member) break;
      if (sibling.source != source.counters.subject) continue;
      sibling.most_inherited = std::min(sibling.most_inherited, sibling.inherited);
    }
  } else if (member.source != source.counters.subject) {
    member.doubt += member.inherited;
  }
  member.source = source.counters.subject;
  // What the source copies or frees falls first to its eldest fork.
  member.doubt += source.stirred / ++source.forks;
}

double ForkLedger::inherited_now(const Member& member) const {
  if (member.source == kNoSubject) return 0;
  if (member.borrows_address_space) return member.counters.anonymous_bytes;
  // A figure that is too high would stand as the peak for good, so predictions are kept short.
  const Lesson& lesson = members_.at(member.source).lesson;
  const double copied =
      std::min(member.faulted * lesson.copies_per_fault, lesson.copied_bytes * kPredictionReach);
  return std::max(0.0, member.inherited - copied);
}

std::int64_t ForkLedger::own_bytes(SubjectId subject) const {
  const Member& member = members_.at(subject);
  return member.counters.anonymous_bytes - std::llround(inherited_now(member));
}

double ForkLedger::possible_doubt(const Member& member) {
  return std::min<double>(member.doubt, member.counters.anonymous_bytes);
}

ForkLedger::Doubt ForkLedger::doubt() const {
  Doubt total;
  for (const auto& [subject, member] : members_) {
    total.possible += possible_doubt(member);
    total.likely += possible_doubt(member) * member.yield;
  }
  return total;
}

ForkQuestion ForkLedger::question_about(const Member& member) const {
  const MemoryCounters& process = member.counters;
  ForkQuestion question{
      .process = process, .elders = {members_.at(member.source).counters.pid}, .youngest = true};
  if (process.anonymous_bytes > 0) {
    question.expected_inherited_share = inherited_now(member) / process.anonymous_bytes;
  }
  // The nearest elder siblings were forked from the most similar memory.
  for (auto other = members_.rbegin(); other != members_.rend(); ++other) {
    const Member& relative = other->second;
    if (relative.counters.start_stack != process.start_stack) continue;
    if (other->first > process.subject) question.youngest = false;
    if (other->first < process.subject && relative.source == member.source &&
        question.elders.size() < kMostElders) {
      question.elders.push_back(relative.counters.pid);
    }
  }
  return question;
}

void ForkLedger::verify(AddressSpaces& spaces, Random& random) {
  const auto urgency = [](const auto& entry) { return entry.second.doubt * entry.second.yield; };
  const auto chosen = std::ranges::max_element(members_, {}, urgency);
  if (chosen == members_.end() || chosen->second.source == kNoSubject) return;
  Member& member = chosen->second;

  const auto answer = sample_fork(question_about(member), spaces, random);
  if (!answer) {
    member.doubt /= 4;
    return;
  }
  const double found =
      std::min({static_cast<double>(answer->inherited_bytes), member.most_inherited,
                static_cast<double>(member.counters.anonymous_bytes)});
  const double copied = std::max(0.0, member.inherited - found);
  if (member.faulted > member.doubt / 16) {
    members_.at(member.source).lesson = {std::min(1.0, copied / member.faulted),
                                         std::min(copied, member.faulted)};
  }
  member.yield = std::clamp(copied / std::max(1.0, possible_doubt(member)), kLeastYield, 1.0);
  member.borrows_address_space = answer->borrows_address_space;
  member.inherited = found;
  member.faulted = member.doubt = 0;
}

}  // namespace rv::memory
