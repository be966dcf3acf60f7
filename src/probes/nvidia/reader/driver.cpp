#include "probes/nvidia/reader/driver.hpp"

namespace rv::gpu {
namespace {

using nvml::Code;
using nvml::kSuccess;

constexpr unsigned kMostDevices = 1024;
constexpr unsigned kMostSlices = 64;

template <class Function, class... Arguments>
Code read_text(std::string& text, const Function& function, Arguments... arguments) {
  char buffer[nvml::kTextSize + 1] = {};
  const Code code = function(arguments..., buffer, nvml::kTextSize);
  if (code != kSuccess) return code;
  text = buffer;
  std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text.empty() ? nvml::kImpossibleValue : kSuccess;
}

class DeviceLister {
 public:
  DeviceLister(Driver& driver, Inventory& inventory, std::vector<Handles>& handles)
      : driver_(driver), nvml_(driver.library()), inventory_(inventory), handles_(handles) {}

  void add_board(unsigned index) {
    GpuDevice board{.index = static_cast<int>(index), .name = "NVIDIA GPU"};
    nvml::Device handle = nullptr;
    const bool identified = attempt(DriverCall::Identify, board, [&] {
      const Code code = nvml_.device_at(index, &handle);
      return code == kSuccess ? read_text(board.uuid, nvml_.uuid, handle) : code;
    });
    if (!identified) return;
    board.board_uuid = board.uuid;
    attempt(DriverCall::Describe, board, [&] { return read_text(board.name, nvml_.name, handle); });

    const std::size_t before = handles_.size();
    attempt(DriverCall::Slices, board, [&] { return add_slices(board, handle); });
    if (handles_.size() == before) add(board, {handle, handle});
  }

 private:
  template <class Action>
  bool attempt(DriverCall call, const GpuDevice& device, Action action) {
    const Code code = driver_.attempt(call, slot_of(device), action);
    if (code != kSuccess) inventory_.failures.push_back({call, slot_of(device), code});
    return code == kSuccess;
  }

  void add(const GpuDevice& device, Handles handles) {
    inventory_.devices.push_back(device);
    handles_.push_back(handles);
  }

  Code add_slices(const GpuDevice& board, nvml::Device parent) {
    unsigned mode = 0;
    unsigned pending = 0;
    if (nvml_.mig_mode(parent, &mode, &pending) != kSuccess || mode != nvml::kMigEnabled) {
      return kSuccess;
    }
    unsigned slots = 0;
    const Code code = nvml_.mig_slots(parent, &slots);
    for (unsigned slot = 0; code == kSuccess && slot < std::min(slots, kMostSlices); ++slot) {
      GpuDevice device = board;
      nvml::Device handle = nullptr;
      // The call fails for slots that are empty or belong to another container.
      if (nvml_.mig_at(parent, slot, &handle) != kSuccess) continue;
      if (read_text(device.uuid, nvml_.uuid, handle) != kSuccess) continue;
      read_text(device.name, nvml_.name, handle);
      device.slice = {static_cast<int>(slot), nvml::kNoInstance, nvml::kNoInstance};
      nvml_.gpu_instance(handle, &device.slice->gpu_instance);
      nvml_.compute_instance(handle, &device.slice->compute_instance);
      add(device, {handle, parent});
    }
    return code;
  }

  Driver& driver_;
  const nvml::Library& nvml_;
  Inventory& inventory_;
  std::vector<Handles>& handles_;
};

}  // namespace

Inventory take_inventory(Driver& driver, std::vector<Handles>& handles) {
  const nvml::Library& library = driver.library();
  Inventory inventory;
  unsigned count = 0;
  inventory.code = driver.attempt(DriverCall::Start, {}, [&] {
    if (const Code code = library.init(); code != kSuccess) return code;
    read_text(inventory.driver_version, library.driver_version);
    const Code code = library.device_count(&count);
    return count > kMostDevices ? nvml::kImpossibleValue : code;
  });
  if (inventory.code != kSuccess) return inventory;

  DeviceLister lister(driver, inventory, handles);
  for (unsigned index = 0; index < count; ++index) lister.add_board(index);
  return inventory;
}

}  // namespace rv::gpu
