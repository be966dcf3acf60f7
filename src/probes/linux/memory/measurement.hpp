#pragma once

#include <memory>
#include <vector>

#include "probes/linux/memory/page_counter.hpp"

namespace rv::memory {

// One count of one kind of pages in a group of processes, made a process at a time.
class Measurement {
 public:
  // `job_bytes` sets the precision. `compare_contents` is as for sample_forks().
  Measurement(Group group, MemoryKind kind, double job_bytes, bool compare_contents,
              CountingTools tools);
  Measurement(const Measurement&) = delete;
  Measurement& operator=(const Measurement&) = delete;

  bool is_done() const { return counts_.size() == group_.size(); }
  void count_next();

  MemoryKind kind() const { return kind_; }
  const Group& group() const { return group_; }
  bool is_exact() const { return is_exact_; }
  // The counters that the member had when the measurement was planned.
  const MemoryCounters& counters_before(std::size_t place) const { return before_[place]; }
  // Whether it runs in its source's address space, as between vfork and exec.
  bool borrows_address_space(std::size_t place) const { return borrows_[place]; }

  // Whether it was taken to hold nothing of its own, like its siblings, and so was not read.
  bool is_presumed(std::size_t place) const { return presumed_[place]; }

  // Call once, when it is done. Takes each member's resident bytes now, which are 0 if it has
  // ended, and returns the counts as they stand now.
  std::vector<std::optional<PageCount>> finish(const std::vector<double>& resident);

 private:
  bool are_its_like_empty(std::size_t place) const;

  Group group_;
  MemoryKind kind_;
  bool is_exact_;
  AddressSpaces& spaces_;
  std::unique_ptr<PageCounter> counter_;
  std::vector<MemoryCounters> before_;
  std::vector<std::optional<PageCount>> counts_;
  std::vector<bool> borrows_;
  std::vector<bool> presumed_;
};

// What a process's own bytes become when its resident size changes. New anonymous pages are its
// own, while new pages of an object may not be. Freed pages are taken to have been its own, so the
// result is never too high.
double own_after_change(MemoryKind kind, double own, double change);

}  // namespace rv::memory
