#pragma once

#include <array>
#include <vector>

#include "probes/nvidia/reader/call_schedule.hpp"
#include "probes/nvidia/reader/device_figures.hpp"
#include "probes/nvidia/reader/driver.hpp"

namespace rv::gpu {

struct RoundSettings {
  Nanos time = 0;
  Nanos interval = 0;
  int devices = 1;  // How many devices share the budget for driver calls.
  bool last = false;
};

// Makes the driver calls that are due for one device, and keeps the last results of those that are
// not.
class DevicePoller {
 public:
  DevicePoller(Driver& driver, Handles handles, const GpuDevice& device);

  DeviceSlot slot() const { return slot_; }

  // Empty if the level is UsersOnly and the process list was not due.
  std::optional<DeviceReport> poll(const RoundSettings& settings, PollLevel level);

 private:
  struct CallState {
    CallSchedule schedule;
    nvml::Code code = nvml::kSuccess;
  };

  CallState& state(DriverCall call) { return calls_.at(static_cast<std::size_t>(call)); }
  bool due(DriverCall call, Nanos period);
  template <class Action>
  void make(DriverCall call, Action action);
  void poll_figure(DriverCall call, Nanos period);
  void poll_clocks(Nanos period);
  void forget_figures();
  bool poll_clients(PollLevel level);
  void read_list(DriverCall call, const nvml::ProcessListFunctions& list,
                 std::vector<GpuClient>& into);
  void poll_loads();
  std::vector<GpuClient> merged_clients() const;
  DeviceReport report(bool clients_are_fresh);

  Driver& driver_;
  Handles handles_;
  DeviceSlot slot_;
  DeviceFigures figures_;
  RoundSettings settings_;
  bool read_fully_ = false;
  std::array<CallState, static_cast<std::size_t>(DriverCall::Everything)> calls_;

  // The utilization when the clocks were last read, if they had not moved and nothing held them
  // back.
  std::optional<double> steady_clocks_load_;

  std::vector<GpuClient> compute_, mps_, graphics_;
  std::optional<double> used_when_listed_;
  bool list_changed_ = false;
  std::optional<std::vector<ClientLoad>> loads_;
  nvml::Wide last_load_seen_ = 0;
};

}  // namespace rv::gpu
