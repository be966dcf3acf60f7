#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/observations/labels.hpp"
#include "model/run.hpp"
#include "os/file.hpp"
#include "probes/nvidia/ownership/gpu_selection.hpp"
#include "probes/python/stack_probe.hpp"
#include "store/run_directory.hpp"

namespace rv {

inline constexpr Nanos kShortestInterval = kMillisecond;
inline constexpr Nanos kLongestInterval = 3600 * kSecond;
inline constexpr std::int64_t kSmallestMaxSize = 64 << 10;

struct RecorderOptions {
  std::string output;  // The run's directory. If empty, one is named under runs_directory().
  Labels labels;
  Nanos interval = 100 * kMillisecond;
  bool is_interval_fixed = false;  // If false, the interval grows when the CPU budget needs it.
  std::optional<Nanos> duration;
  GpuSelection gpus;
  std::optional<double> stack_rate;  // Empty for the adaptive default, and 0 for no stacks.
  std::int64_t max_size = std::int64_t{2} << 30;
  bool hides_arguments = false;
  bool hides_errors = false;  // Store an error's type and stack, and not its message.
  bool has_hooks = false;
  bool samples_allocations = false;
  // The private folder of those two options, which is removed after the recording. The job may
  // leave files in it for observers. See Injection.
  std::string injected_folder;
  std::vector<std::string> notices;  // What could not be set up before the recording began.
  Nanos hang_after = kDefaultHangAfter;
  std::vector<std::string> live_outputs;  // What the follower writes, as a watch's NAME=VALUE.

  // An error's message often quotes arguments.
  bool stores_no_messages() const { return hides_errors || hides_arguments; }
};

// The main function of the follower, the process that writes live outputs from the recording.
// `recorder` reaches end of file when the recording is closed or the recorder dies. Before that, a
// byte on it asks the follower to read the recording at once.
using FollowerMain = std::function<void(const RecordingPath& recording, const Fd& recorder)>;

}  // namespace rv
