#pragma once

#include <functional>
#include <string>

#include "recorder/options.hpp"

// The work of the watcher: the program as the library starts it, with the sockets that
// channel/messages.hpp names.
namespace rv {

// Reads the library's choice of GPUs, which uses the CUDA numbering of process `root`. Throws
// UsageError if it names one that does not exist.
GpuSelection resolve_job_gpus(const std::string& names, int root);

// Records `root` from the owner's first cue to its second, or to its death. Calls `when_ready` once
// the recorder can be found. Throws Error.
void watch(int root, const RecorderOptions& options, const FollowerMain& follow,
           const std::function<void()>& when_ready);

// One sample, as flat JSON. Throws Error.
std::string take_snapshot(int root, RecorderOptions options,
                          const std::function<void()>& when_ready);

}  // namespace rv
