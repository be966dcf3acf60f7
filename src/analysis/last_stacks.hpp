#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/run.hpp"
#include "analysis/stack_selection.hpp"

namespace rv {

// One stack of each thread.
struct StackSnapshot {
  struct Thread {
    ThreadIdentity identity;
    ThreadState state;
    Exit exit;                      // Of its process.
    std::optional<double> seconds;  // When it was recorded, from the start of the attempt.
  };

  StackTable table;
  std::vector<Thread> threads;
  bool has_several_hosts = false;
};

// The threads that lived at the end of the run's window, or else those that ended last; and those
// of processes that a signal ended earlier, which are often why the rest stopped. Throws Error.
StackSnapshot read_last_stacks(const Run& run, const StackSelection& selection);

}  // namespace rv
