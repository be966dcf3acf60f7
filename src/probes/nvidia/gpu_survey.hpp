#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/checks.hpp"
#include "model/readings.hpp"
#include "model/time.hpp"
#include "probes/nvidia/gpu_device.hpp"

namespace rv {

// Every GPU that the driver shows, as of one moment.
struct GpuSurvey {
  struct State {
    Readings readings;  // Counters are the driver's totals since it was loaded.
    std::optional<std::vector<GpuClient>> clients;
  };

  std::string driver_version;
  std::vector<GpuDevice> devices;  // In nvidia-smi's order.
  std::vector<State> states;       // One for each device.
  // Whole sentences on what could not be read. With no devices and no problems, there is no GPU.
  std::vector<std::string> problems;
};

// Starts a reader, and waits for it at most `timeout`.
GpuSurvey survey_gpus(const std::vector<std::string>& reader_command, Nanos timeout);

// The GPU lines of `runvitals doctor`.
std::vector<Check> check_gpus(const std::vector<std::string>& reader_command);

}  // namespace rv
