#pragma once

#include <array>
#include <vector>

#include "probes/nvidia/device_figures.hpp"
#include "probes/nvidia/driver.hpp"
#include "probes/nvidia/pace.hpp"

namespace rv::gpu {

struct RoundTerms {
  Nanos time = 0;
  Nanos interval = 0;
  int devices = 1;  // How many share the budget for driver calls.
  bool last = false;
};

// Makes the calls that are due on one device, and remembers the answers to the others.
class DevicePoller {
 public:
  DevicePoller(Driver& driver, Handles handles, const GpuDevice& device);

  Slot slot() const { return slot_; }

  // Empty if a glance found nothing due.
  std::optional<Report> poll(const RoundTerms& terms, Attention attention);

 private:
  struct CallState {
    Pace pace;
    nvml::Code code = nvml::kSuccess;
  };

  CallState& state(Call call) { return calls_.at(static_cast<std::size_t>(call)); }
  bool due(Call call, Nanos period);
  template <class Action>
  void make(Call call, Action action);
  void poll_figure(Call call, Nanos period);
  void forget_figures();
  bool poll_clients(Attention attention);
  void read_list(Call call, const nvml::ProcessListFunctions& list, std::vector<GpuClient>& into);
  void poll_loads();
  std::vector<GpuClient> merged_clients() const;
  Report report(bool clients_are_fresh);

  Driver& driver_;
  Handles handles_;
  Slot slot_;
  DeviceFigures figures_;
  RoundTerms terms_;
  bool read_fully_ = false;
  std::array<CallState, static_cast<std::size_t>(Call::Everything)> calls_;

  std::vector<GpuClient> compute_, mps_, graphics_;
  std::optional<double> used_when_listed_;
  bool list_changed_ = false;
  std::optional<std::vector<ClientLoad>> loads_;
  nvml::Wide last_load_seen_ = 0;
};

}  // namespace rv::gpu
