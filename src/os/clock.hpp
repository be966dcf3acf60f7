#pragma once

#include <ctime>
#include <optional>

#include "model/time.hpp"

namespace rv {

Nanos monotonic_now();
Nanos wall_now();

// The CPU time of this thread, and of any process with all its threads. A process's moves in
// steps of a scheduler tick while it runs, and is empty once it has been reaped.
Nanos thread_cpu_time();
std::optional<Nanos> process_cpu_time(int pid);

timespec to_timespec(Nanos time);

}  // namespace rv
