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
#include "probes/nvidia/nvml.hpp"

// What the GPU reader and the process that started it say to each other. The reader gets plans,
// and answers with one inventory and then a round of reports for each interval.
namespace rv::gpu {

inline constexpr const char* kReaderName = "rv-gpu-reader";
inline constexpr int kSocketDescriptor = 3;
inline constexpr int kProgressDescriptor = 4;

// The driver calls, in the groups in which they are paced, blamed and left out.
enum class Call : std::uint8_t {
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

// What the call reads, to follow "its" in a sentence.
std::string_view subject_of(Call call);

// Names a device by its place in the driver's lists, which is known before its UUID is.
struct Slot {
  std::int16_t index = -1;  // -1 for a call that concerns no device.
  std::int16_t slice = -1;

  bool operator==(const Slot&) const = default;
};

Slot slot_of(const GpuDevice& device);
std::string label_of(Slot slot);

// The call in progress, kept in shared memory so that it can be read after a hang or a crash.
struct alignas(8) Progress {
  Slot slot;
  std::uint16_t serial = 0;
  Call call = Call::None;

  bool operator==(const Progress&) const = default;
};
using SharedProgress = std::atomic<Progress>;
static_assert(SharedProgress::is_always_lock_free);

struct Ban {
  Call call = Call::None;
  Slot slot;

  bool operator==(const Ban&) const = default;
};

enum class Attention : std::uint8_t {
  None,
  Glance,  // Only enough to see who holds the device.
  Full,
};

struct Plan {
  Nanos interval = kSecond;
  Nanos tick = 0;  // Any moment at which the recorder samples; rounds come just before each.
  Attention by_default = Attention::Full;
  std::vector<Slot> full;
  std::vector<Ban> bans;
  bool last = false;  // Asks for one round at once, with everything read afresh.
};

struct Failure {
  Call call = Call::None;
  Slot slot;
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

struct Report {
  Slot slot;
  Readings readings;  // Counters are the driver's own.
  std::vector<Failure> failures;
  std::optional<std::vector<GpuClient>> clients;
  bool clients_are_fresh = false;                // Read in this round, not repeated.
  std::optional<std::vector<ClientLoad>> loads;  // Idle processes are left out.
};

struct Xid {
  Slot board;
  unsigned gpu_instance = nvml::kNoInstance;
  std::int64_t number = 0;
};

struct Round {
  Nanos time = 0;
  bool last = false;
  std::vector<Report> reports;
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
