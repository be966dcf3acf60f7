#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "probes/linux/memory/fork_sampler.hpp"

namespace rv::memory {

// Estimates the job's anonymous memory. A page that forks share is counted for the oldest process
// that holds it, so the job's figure is the sum of each process's resident bytes minus its
// inherited bytes. Between page samples it follows the kernel's counters, and tracks how far off it
// may be.
class AnonymousMemoryTracker {
 public:
  struct Uncertainty {
    double possible = 0;  // The bytes that may have stopped being shared since the last sample.
    double likely = 0;    // The part of that which earlier samples suggest is real.
  };

  // Returns the bytes that forks and their parents may have copied or freed since the last call.
  double observe(std::span<const MemoryCounters> processes);
  // Samples the pages of the process whose figure is the most uncertain.
  void verify(AddressSpaces& spaces, Random& random);

  struct Share {
    double known = 0;      // Its own bytes, from the counters and the last sample.
    double predicted = 0;  // The bytes that it has probably copied since that sample.
  };
  Share share_of(SubjectId subject) const;
  Uncertainty uncertainty() const;

 private:
  // How much copying the last sample found for each page fault. It predicts the copying until the
  // next sample.
  struct CopyRate {
    double copies_per_fault = 0;
    double copied_bytes = 0;
  };

  struct Member {
    MemoryCounters counters;
    // The process it inherits from: its parent, or the oldest orphan.
    SubjectId source = kNoSubject;
    double inherited = 0;       // The bytes shared with older relatives at the last sample.
    double most_inherited = 0;  // An upper bound, as a copied page is never shared again.
    double faulted = 0;         // Bytes faulted since that sample that growth does not explain.
    double lost_by_source = 0;  // The most that its source has copied or freed since the fork.
    double uncertainty = 0;
    double confirmed_share = 1;  // The share of its uncertainty that proved real last time.
    CopyRate copy_rate;          // Measured in its forks.
    double changed_bytes = 0;    // The bytes that it may have copied or freed in this tick.
    std::int64_t previous_bytes = 0;
    int forks = 0;
    bool borrows_address_space = false;
    bool is_shrinking = false;
    bool seen = false;
    bool fresh = true;
  };

  // Totals for all the forks of one program, in one tick.
  struct ForkFamily {
    double released_bytes = 0;
    int size = 0;
  };

  static void advance(Member& member, const MemoryCounters& counters);
  static double possible_uncertainty(const Member& member);
  static double may_have_passed_on(const Member& member);
  void spread_uncertainty(const std::map<std::uint64_t, ForkFamily>& families);
  bool can_be_sampled(const Member& member) const;
  void link_families();
  void link_to_source(Member& member, Member& source);
  double inherited_now(const Member& member) const;
  ForkSampleRequest request_for(const Member& member) const;

  std::map<SubjectId, Member> members_;  // Oldest first.
};

}  // namespace rv::memory
