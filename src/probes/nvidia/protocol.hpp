#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/readings.hpp"
#include "model/time.hpp"
#include "probes/nvidia/gpu_device.hpp"
#include "probes/nvidia/reader/nvml.hpp"

// The messages between the GPU reader and the process that started it. The reader receives plans.
// It sends one inventory, and then a round of reports for each interval.
namespace rv::gpu {

inline constexpr const char* kReaderName = "rv-gpu-reader";
inline constexpr int kSocketDescriptor = 3;
inline constexpr int kProgressDescriptor = 4;

// Groups of driver calls. Each group is scheduled, reported as failed and banned as a unit.
enum class DriverCall : std::uint8_t {
  None,
  Start,
  Identify,
  Describe,
  Slices,
  Xid,
  Memory,
  Utilization,
  Power,
  PowerLimit,
  Energy,
  Temperature,
  Clocks,
  Throttling,
  Ecc,
  Activity,
  ComputeClients,
  MpsClients,
  GraphicsClients,
  ClientUtilization,
  Everything,
};

// Names what the call reads, such as "power draw", for use in messages.
std::string_view subject_of(DriverCall call);

// Identifies a device by its position in the driver's lists, which is known before its UUID.
struct DeviceSlot {
  std::int16_t index = -1;  // -1 for a call that concerns no device.
  std::int16_t slice = -1;

  bool operator==(const DeviceSlot&) const = default;
};

DeviceSlot slot_of(const GpuDevice& device);
std::string label_of(DeviceSlot slot);

// The call in progress, kept in shared memory so that it can be read after a hang or a crash.
struct alignas(8) Progress {
  DeviceSlot slot;
  std::uint16_t serial = 0;
  DriverCall call = DriverCall::None;

  bool operator==(const Progress&) const = default;
};
using SharedProgress = std::atomic<Progress>;
static_assert(SharedProgress::is_always_lock_free);

struct Ban {
  DriverCall call = DriverCall::None;
  DeviceSlot slot;

  bool operator==(const Ban&) const = default;
};

enum class PollLevel : std::uint8_t {
  None,
  UsersOnly,  // Read only enough to see which processes use the device.
  Full,
};

struct Plan {
  Nanos interval = kSecond;
  Nanos tick = 0;  // The time of any one sample. Rounds come just before each sample.
  PollLevel by_default = PollLevel::Full;
  std::vector<DeviceSlot> full;
  std::vector<Ban> bans;
  bool last = false;  // Asks for one round at once, with everything read afresh.
};

struct Failure {
  DriverCall call = DriverCall::None;
  DeviceSlot slot;
  nvml::Code code = nvml::kSuccess;
};

struct Inventory {
  nvml::Code code = nvml::kSuccess;
  std::string loader_error;
  std::string driver_version;
  std::vector<GpuDevice> devices;
  std::vector<Failure> failures;
};

struct ClientLoad {
  int pid = 0;
  double percent = 0;
};

struct DeviceReport {
  DeviceSlot slot;
  Readings readings;  // Counters are the driver's totals.
  std::vector<Failure> failures;
  std::optional<std::vector<GpuClient>> clients;
  bool clients_are_fresh = false;                // The list was read in this round, not repeated.
  std::optional<std::vector<ClientLoad>> loads;  // Idle processes are left out.
};

struct Xid {
  DeviceSlot board;
  unsigned gpu_instance = nvml::kNoInstance;
  std::int64_t number = 0;
};

struct Round {
  Nanos time = 0;
  bool last = false;
  std::vector<DeviceReport> reports;
  std::vector<Xid> xids;
};

// Makes a frame of a Plan, an Inventory or a Round.
template <class Message>
std::string encode(const Message& message);

// Removes the first frame from `bytes`, if all of it has arrived. Throws Error if it is not a
// Message of this version.
template <class Message>
std::optional<Message> take_message(std::string& bytes);

}  // namespace rv::gpu
