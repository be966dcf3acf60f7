#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "probes/linux/memory/memory_counters.hpp"
#include "probes/linux/memory/object_sampler.hpp"

namespace rv::memory {

// Estimates the job's resident shared memory, or its resident mapped files, with each page counted
// once. Between page samples it follows the kernel's counters, and tracks how far off it may be.
class MappedMemoryTracker {
 public:
  explicit MappedMemoryTracker(ObjectKind kind) : kind_(kind) {}

  void observe(std::span<const MemoryCounters> processes);
  void verify(AddressSpaces& spaces, Random& random);

  // `headroom` is how far a prediction may pass the highest figure that a sample has confirmed.
  std::int64_t bytes(std::int64_t headroom) const;
  // The processes' own figures added up, which counts a page once for each.
  std::int64_t summed_bytes() const { return summed_; }
  // How far the counters have moved since the last sample.
  std::int64_t uncertainty() const;

 private:
  struct MappingProcess {
    int pid = 0;
    std::int64_t bytes = 0;
    double sole_share = 0;  // The share of a change in `bytes` that changes the job's figure.
    bool seen = false;
  };

  void update_bytes(MappingProcess& mapper, std::int64_t bytes);

  ObjectKind kind_;
  std::map<SubjectId, MappingProcess> mappers_;
  double predicted_ = 0;
  double default_sole_share_ = 0;
  std::int64_t confirmed_ = 0;
  std::int64_t largest_ = 0;
  std::int64_t summed_ = 0;
  std::int64_t moved_ = 0;
};

}  // namespace rv::memory
