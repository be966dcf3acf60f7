#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "probes/linux/memory/fork_sampler.hpp"

namespace rv::memory {

// The job's anonymous memory. A page that forks share belongs to the eldest that holds it, so the
// job's figure is the sum of each process's resident bytes less what it has inherited.
// Follows the kernel's counters between page samples, and knows how far it may have strayed.
class ForkLedger {
 public:
  struct Doubt {
    double possible = 0;  // The bytes that may have stopped being shared, unnoticed.
    double likely = 0;    // The same, going by what earlier samples found.
  };

  // Returns the bytes that forks and their parents may have copied or freed since the last call.
  double observe(std::span<const MemoryCounters> processes);
  // Samples the one process that is most in doubt.
  void verify(AddressSpaces& spaces, Random& random);

  struct Share {
    double known = 0;      // Going by the counters and the last sample.
    double predicted = 0;  // What it has probably copied since.
  };
  Share share_of(SubjectId subject) const;
  Doubt doubt() const;

 private:
  // What the last sample found, as a guide to what page faults mean.
  struct Lesson {
    double copies_per_fault = 0;
    double copied_bytes = 0;
  };

  struct Member {
    MemoryCounters counters;
    SubjectId source = kNoSubject;  // Whom it inherits from: its parent, or the eldest orphan.
    double inherited = 0;           // As of the last sample.
    double most_inherited = 0;      // A page that has stopped being shared never is again.
    double faulted = 0;             // Its faults since that sample that growth does not explain.
    double lost_by_source = 0;      // The most that its source has copied or freed since the fork.
    double doubt = 0;
    double yield = 1;    // The share of its doubt that the last sample found to be real.
    Lesson lesson;       // About its forks.
    double stirred = 0;  // In this tick: bytes that it may have copied or let go of.
    std::int64_t previous_bytes = 0;
    int forks = 0;
    bool borrows_address_space = false;
    bool is_shrinking = false;
    bool seen = false;
    bool fresh = true;
  };

  // The forks of one program, in one tick.
  struct Family {
    double let_go = 0;
    int size = 0;
  };

  static void advance(Member& member, const MemoryCounters& counters);
  static double possible_doubt(const Member& member);
  static double may_have_passed_on(const Member& member);
  void spread_doubt(const std::map<std::uint64_t, Family>& families);
  bool can_be_sampled(const Member& member) const;
  void link_families();
  void adopt(Member& member, Member& source);
  double inherited_now(const Member& member) const;
  ForkQuestion question_about(const Member& member) const;

  std::map<SubjectId, Member> members_;  // Eldest first.
};

}  // namespace rv::memory
