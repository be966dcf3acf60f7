#pragma once

namespace rv::python {

// Asks the scheduler to run the calling thread as soon as it wakes. On a CPU shared with the job,
// it would otherwise often wait until the job blocks, and so sample the job asleep too often. Its
// share of the CPU does not grow. Children inherit the setting, so call this after starting the
// job.
void ask_to_wake_promptly();

}  // namespace rv::python
