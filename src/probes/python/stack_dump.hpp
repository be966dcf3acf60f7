#pragma once

#include <string>
#include <vector>

#include "model/records.hpp"

namespace rv {

// What every thread of one process is doing at one moment.
struct StackDump {
  enum class Outcome { Read, NotPython, Unreadable };

  struct Thread {
    int tid = 0;
    std::string name;
    ThreadState state;  // Its stack is in `table`. Its subject is not set.
  };

  Outcome outcome = Outcome::Read;
  std::string problem;  // On failure, the cause and the remedy in whole sentences.
  std::string python;   // Such as "3.12", or "3.14t" for a free-threaded build.
  StackTable table;
  std::vector<Thread> threads;  // In the order of their ids.
};

// Reads every thread's stack without pausing the process. A stack that changes too fast to be read
// whole is retried for up to 0.2 s. After that, the longest outer part that was seen is used.
StackDump dump_stacks(int pid);

}  // namespace rv
