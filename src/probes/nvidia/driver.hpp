#pragma once

#include <algorithm>
#include <vector>

#include "probes/nvidia/nvml.hpp"
#include "probes/nvidia/protocol.hpp"

namespace rv::gpu {

// The reader's way to the driver: it announces each call, and leaves out those that are banned.
class Driver {
 public:
  Driver(const nvml::Library& library, SharedProgress& progress)
      : library_(library), progress_(progress) {}

  const nvml::Library& library() const { return library_; }
  void set_bans(std::vector<Ban> bans) { bans_ = std::move(bans); }

  template <class Action>
  nvml::Code attempt(Call call, Slot slot, Action action) {
    const auto forbids = [&](const Ban& ban) {
      return ban.slot == slot && (ban.call == call || ban.call == Call::Everything);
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
  nvml::Device board = nullptr;  // Differs from `own` for a MIG slice.
};

// Starts the driver and lists its devices, with their handles in the same order.
Inventory take_inventory(Driver& driver, std::vector<Handles>& handles);

}  // namespace rv::gpu
