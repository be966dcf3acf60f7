#pragma once

#include <functional>
#include <string>

#include "recorder/options.hpp"

// The functions of the watcher, which is the program when the library starts it.
// channel/messages.hpp names its sockets.
namespace rv {

// Reads the library's choice of GPUs, which uses the CUDA numbering of process `root`. Throws
// UsageError if it names one that does not exist, unless the job has no GPU at all.
GpuSelection resolve_job_gpus(const std::string& names, int root);

// Records `root` from the owner's first StartStopRequest until its second, or until the owner dies.
// Calls `when_ready` once the library can connect to the recorder. Throws Error.
void watch(int root, const RecorderOptions& options, const FollowerMain& follow,
           const std::function<void()>& when_ready);

// Takes one sample, and returns it as flat JSON. Throws Error.
std::string take_snapshot(int root, RecorderOptions options,
                          const std::function<void()>& when_ready);

}  // namespace rv
