#pragma once

#include <algorithm>
#include <vector>

#include "probes/nvidia/protocol.hpp"
#include "probes/nvidia/reader/nvml.hpp"

namespace rv::gpu {

// Makes the reader's driver calls. It publishes which call is in progress, and skips banned calls.
class Driver {
 public:
  Driver(const nvml::Library& library, SharedProgress& progress)
      : library_(library), progress_(progress) {}

  const nvml::Library& library() const { return library_; }
  void set_bans(std::vector<Ban> bans) { bans_ = std::move(bans); }

  template <class Action>
  nvml::Code attempt(DriverCall call, DeviceSlot slot, Action action) {
    const auto forbids = [&](const Ban& ban) {
      return ban.slot == slot && (ban.call == call || ban.call == DriverCall::Everything);
    };
    if (std::ranges::any_of(bans_, forbids)) return nvml::kSkipped;
    progress_.store({slot, ++serial_, call}, std::memory_order_release);
    const nvml::Code code = action();
    progress_.store({}, std::memory_order_release);
    return code;
  }

 private:
  const nvml::Library& library_;
  SharedProgress& progress_;
  std::vector<Ban> bans_;
  std::uint16_t serial_ = 0;
};

struct Handles {
  nvml::Device own = nullptr;
  nvml::Device board = nullptr;  // The physical GPU. Differs from `own` for a MIG slice.
};

// Starts the driver and lists its devices, with their handles in the same order.
Inventory take_inventory(Driver& driver, std::vector<Handles>& handles);

}  // namespace rv::gpu
