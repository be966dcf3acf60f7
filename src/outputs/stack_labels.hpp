#pragma once

#include <string>

#include "analysis/run_profile.hpp"

namespace rv {

// Such as "trainer, rank 0" or "python".
std::string kind_of_process(const ThreadIdentity& thread);

// Such as "trainer, rank 0 (pid 71)", or "python (pid 71 on node3)".
std::string process_label(const ThreadIdentity& thread, bool with_host);

// Its name, or its id if it has none.
std::string thread_label(const ThreadIdentity& thread);

// Threads that a flame graph shows as one.
struct MergedThreads {
  std::string process;
  std::string thread;
  std::map<StackId, StackTime> stacks;
};

// Merges a process's threads of one name, and the workers of a loader: it starts new ones each
// epoch, which would cut the graph into slivers.
std::vector<MergedThreads> merge_alike(const RunProfile& profile);

// "train.py:12", or the file alone where the line is unknown.
std::string show_place(std::string_view file, int line);

}  // namespace rv
