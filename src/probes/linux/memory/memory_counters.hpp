#pragma once

#include <cstdint>

#include "model/subjects.hpp"

namespace rv {

// What the kernel counts for one living process. Reading these costs the job nothing.
struct MemoryCounters {
  SubjectId subject = kNoSubject;  // Higher for a younger process.
  SubjectId parent = kNoSubject;
  int pid = 0;
  std::uint64_t start_stack = 0;  // Equal among forks of one program; 0 where it is hidden.
  unsigned execs = 0;
  std::int64_t anonymous_bytes = 0;  // RssAnon
  std::int64_t shared_bytes = 0;     // RssShmem
  std::int64_t file_bytes = 0;       // RssFile
  std::int64_t minor_faults = 0;

  bool operator==(const MemoryCounters&) const = default;
};

}  // namespace rv
