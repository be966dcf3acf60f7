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
    ThreadState state;  // Its stack is in `table`, and it names no subject.
  };

  Outcome outcome = Outcome::Read;
  std::string problem;  // Unless it was read: the cause and the remedy, in whole sentences.
  std::string python;   // Such as "3.12", or "3.14t" for a free-threaded build.
  StackTable table;
  std::vector<Thread> threads;  // In the order of their ids.
};

// Does not pause the process. A stack that changes too fast to be read whole is tried again for
// up to a fifth of a second, and is then the longest outer part seen.
StackDump dump_stacks(int pid);

}  // namespace rv
