#pragma once

namespace rv::python {

// Asks the scheduler to run the calling thread as soon as it wakes. Otherwise, on a CPU that it
// shares with the job, it often waits until the job blocks, and then sees too much sleep. Its share
// of the CPU does not grow. Children inherit the setting, so call this after starting the job.
void ask_to_wake_promptly();

}  // namespace rv::python
