#pragma once

#include "model/subjects.hpp"
#include "model/time.hpp"

namespace rv {

// A living process of the job, as the process tree shows it to the other probes.
struct JobProcess {
  SubjectId subject = kNoSubject;
  int pid = 0;
  Nanos cpu_time = 0;  // As of the last sample; it stands still while the process sleeps.
  int threads = 0;
  unsigned execs = 0;  // Grows when the process is seen to have replaced its program.
};

}  // namespace rv
