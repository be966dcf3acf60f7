#pragma once

#include "model/subjects.hpp"
#include "model/time.hpp"

namespace rv {

// A living process of the job, as the process tree describes it to the other probes.
struct JobProcess {
  SubjectId subject = kNoSubject;
  int pid = 0;
  Nanos cpu_time = 0;  // As of the last sample. It does not grow while the process sleeps.
  int threads = 0;
  unsigned execs = 0;  // How many times the process was seen to exec another program.
};

}  // namespace rv
