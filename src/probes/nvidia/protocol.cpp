#include "probes/nvidia/protocol.hpp"

#include <cstring>
#include <type_traits>

#include "model/error.hpp"
#include "model/format.hpp"

namespace rv::gpu {
namespace {

// Both ends run on one machine, so plain values are sent in their memory layout. The library and
// the program can be installed separately, so change this number when any message's layout changes.
constexpr std::uint32_t kVersion = 0x52564701;
constexpr std::uint32_t kLargestFrame = 16 << 20;

struct FrameHead {
  std::uint32_t version = kVersion;
  std::uint32_t size = 0;
};

template <class Value>
concept Plain = std::is_trivially_copyable_v<Value>;

template <class Archive, class Message>
void fields(Archive& archive, Message& m) {
  const auto each = [&](auto&... values) { (archive(values), ...); };
  using Kind = std::remove_const_t<Message>;
  if constexpr (std::is_same_v<Kind, Plan>) {
    each(m.interval, m.tick, m.by_default, m.full, m.bans, m.last);
  } else if constexpr (std::is_same_v<Kind, GpuDevice>) {
    each(m.index, m.uuid, m.name, m.board_uuid, m.slice);
  } else if constexpr (std::is_same_v<Kind, Inventory>) {
    each(m.code, m.loader_error, m.driver_version, m.devices, m.failures);
  } else if constexpr (std::is_same_v<Kind, DeviceReport>) {
    each(m.slot, m.readings, m.failures, m.clients, m.clients_are_fresh, m.loads);
  } else {
    each(m.time, m.last, m.reports, m.xids);
  }
}

[[noreturn]] void refuse() {
  throw Error("the GPU reader belongs to another version of runvitals");
}

struct Writer {
  std::string bytes;

  template <class Value>
  void operator()(const Value& value) {
    if constexpr (Plain<Value>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (requires { value.begin(); }) {
      (*this)(static_cast<std::uint32_t>(value.end() - value.begin()));
      for (const auto& item : value) (*this)(item);
    } else if constexpr (requires { value.has_value(); }) {
      (*this)(value.has_value());
      if (value) (*this)(*value);
    } else {
      fields(*this, value);
    }
  }
};

struct Parser {
  std::string_view bytes;

  template <Plain Value>
  Value take() {
    if (bytes.size() < sizeof(Value)) refuse();
    Value value;
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    bytes.remove_prefix(sizeof value);
    return value;
  }

  template <class Value>
  void operator()(Value& value) {
    if constexpr (Plain<Value>) {
      value = take<Value>();
    } else if constexpr (std::is_same_v<Value, Readings>) {
      for (auto left = take<std::uint32_t>(); left > 0; --left) {
        const auto reading = take<Reading>();
        value.set_stored(reading.metric, reading.stored);
      }
    } else if constexpr (requires { value.begin(); }) {
      const auto count = take<std::uint32_t>();
      if (count > bytes.size()) refuse();
      value.resize(count);
      for (auto& item : value) (*this)(item);
    } else if constexpr (requires { value.has_value(); }) {
      if (take<std::uint8_t>() != 0) (*this)(value.emplace());
    } else {
      fields(*this, value);
    }
  }
};

}  // namespace

std::string_view subject_of(DriverCall call) {
  switch (call) {
    case DriverCall::Identify: return "identity";
    case DriverCall::Describe: return "name";
    case DriverCall::Slices: return "MIG slices";
    case DriverCall::Xid: return "Xid events";
    case DriverCall::Memory: return "memory";
    case DriverCall::Utilization: return "utilization";
    case DriverCall::Power: return "power draw";
    case DriverCall::PowerLimit: return "power limit";
    case DriverCall::Energy: return "energy";
    case DriverCall::Temperature: return "temperature";
    case DriverCall::Clocks: return "clocks";
    case DriverCall::Throttling: return "throttle reasons";
    case DriverCall::Ecc: return "ECC errors";
    case DriverCall::Activity: return "SM and tensor activity";
    case DriverCall::ComputeClients: return "process list";
    case DriverCall::MpsClients: return "MPS process list";
    case DriverCall::GraphicsClients: return "graphics process list";
    case DriverCall::ClientUtilization: return "per-process utilization";
    default: return "figures";
  }
}

DeviceSlot slot_of(const GpuDevice& device) {
  return {static_cast<std::int16_t>(device.index),
          static_cast<std::int16_t>(device.slice ? device.slice->index : -1)};
}

std::string label_of(DeviceSlot slot) {
  if (slot.index < 0) return "the GPUs";
  if (slot.slice < 0) return format("GPU{}", slot.index);
  return format("GPU{}-MIG{}", slot.index, slot.slice);
}

template <class Message>
std::string encode(const Message& message) {
  Writer writer{std::string(sizeof(FrameHead), '\0')};
  writer(message);
  const FrameHead head{.size = static_cast<std::uint32_t>(writer.bytes.size() - sizeof head)};
  std::memcpy(writer.bytes.data(), &head, sizeof head);
  return std::move(writer.bytes);
}

template <class Message>
std::optional<Message> take_message(std::string& bytes) {
  if (bytes.size() < sizeof(FrameHead)) return std::nullopt;
  Parser parser{bytes};
  const auto head = parser.take<FrameHead>();
  if (head.version != kVersion || head.size > kLargestFrame) refuse();
  if (parser.bytes.size() < head.size) return std::nullopt;
  parser.bytes = parser.bytes.substr(0, head.size);
  Message message;
  parser(message);
  bytes.erase(0, sizeof head + head.size);
  return message;
}

template std::string encode(const Plan&);
template std::string encode(const Inventory&);
template std::string encode(const Round&);
template std::optional<Plan> take_message(std::string&);
template std::optional<Inventory> take_message(std::string&);
template std::optional<Round> take_message(std::string&);

}  // namespace rv::gpu
