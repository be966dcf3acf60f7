#pragma once

#include <optional>
#include <vector>

#include "analysis/read/run.hpp"
#include "analysis/stacks/stack_selection.hpp"

namespace rv {

// One stack of each thread.
struct StackSnapshot {
  struct Thread {
    ThreadIdentity identity;
    ThreadState state;
    Exit exit;                      // How its process ended.
    std::optional<double> seconds;  // When it was recorded, from the start of the attempt.
  };

  StackTable table;
  std::vector<Thread> threads;
  bool has_several_hosts = false;
};

// The last stacks of the threads that were alive at the end of the run's window, or if none were,
// of those that ended last. It adds processes that a signal killed earlier, since they are often
// why the rest stopped. Throws Error.
StackSnapshot read_last_stacks(const Run& run, const StackSelection& selection);

}  // namespace rv
