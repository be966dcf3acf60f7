#pragma once

#include "model/subjects.hpp"
#include "model/time.hpp"

namespace rv {

// A job that uses less of a core than this, and changes in nothing else, is asleep.
inline constexpr double kCoresOfSleepingJob = 0.05;

// A living process of the job, as the process tree describes it to the other probes.
struct JobProcess {
  SubjectId subject = kNoSubject;
  int pid = 0;
  Nanos cpu_time = 0;  // As of the last sample. It does not grow while the process sleeps.
  int threads = 0;
  unsigned execs = 0;   // How many times the process was seen to exec another program.
  int descriptors = 0;  // Like the next, it is 0 until it has been counted.
  int mappings = 0;
  std::int64_t written_bytes = 0;  // Passed to write calls, also by the children that it reaped.
  std::int64_t minor_faults = 0;
  bool is_fork = false;  // It was seen to start as a copy of its parent, and has not called exec.
};

}  // namespace rv
