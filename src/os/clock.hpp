#pragma once

#include <ctime>
#include <optional>

#include "model/time.hpp"

namespace rv {

Nanos monotonic_now();
Nanos wall_now();

// These return the CPU time of the calling thread, and of a whole process. A running process's time
// advances in steps of a scheduler tick. It is empty once the process has been reaped.
Nanos thread_cpu_time();
std::optional<Nanos> process_cpu_time(int pid);

timespec to_timespec(Nanos time);

}  // namespace rv
