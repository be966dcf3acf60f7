#include "probes/nvidia/device_poller.hpp"

#include <utility>

#include "os/clock.hpp"
#include "probes/nvidia/client_lists.hpp"

namespace rv::gpu {
namespace {

constexpr Nanos kEveryRound = 0;
constexpr Nanos kOften = 100 * kMillisecond;
constexpr Nanos kSoon = 200 * kMillisecond;
constexpr Nanos kRarely = 5 * kSecond;

// Over all devices, one kind of call may take 1% of the time if it is made in every round, and
// otherwise 0.5%.
constexpr Nanos kCheapThrift = 100;
constexpr Nanos kSlowThrift = 200;

struct Figure {
  Call call;
  Nanos period;
  bool of_slices;  // False where the whole board's figure would pass for a MIG slice's.
};

// Besides memory, which even a glance reads.
constexpr Figure kFigures[] = {
    {Call::Utilization, kEveryRound, false},
    {Call::Power, kOften, false},
    {Call::Energy, kOften, false},
    {Call::PowerLimit, kRarely, false},
    {Call::Throttling, kOften, true},
    {Call::Clocks, kOften, true},
    {Call::Temperature, kSecond, true},
    {Call::Activity, kSecond, true},
    {Call::Ecc, kRarely, true},
};

bool is_lasting(nvml::Code code) {
  return code == nvml::kNotSupported || code == nvml::kNoPermission ||
         code == nvml::kFunctionNotFound || code == nvml::kGpuIsLost;
}

// These compare two moments, which must not be close together.
bool needs_time_to_pass(Call call) {
  return call == Call::Activity || call == Call::ClientUtilization;
}

bool same_pids(const std::vector<GpuClient>& one, const std::vector<GpuClient>& other) {
  return std::ranges::equal(one, other, {}, &GpuClient::pid, &GpuClient::pid);
}

}  // namespace

DevicePoller::DevicePoller(Driver& driver, Handles handles, const GpuDevice& device)
    : driver_(driver),
      handles_(handles),
      slot_(slot_of(device)),
      figures_(driver.library(), handles, device) {}

std::optional<Report> DevicePoller::poll(const RoundTerms& terms, Attention attention) {
  terms_ = terms;
  if (attention == Attention::Glance) {
    if (std::exchange(read_fully_, false)) forget_figures();
    poll_figure(Call::Memory, kSoon);
    return poll_clients(attention) ? std::optional(report(true)) : std::nullopt;
  }
  read_fully_ = true;
  poll_figure(Call::Memory, kEveryRound);
  for (const Figure& figure : kFigures) {
    if (figure.of_slices || slot_.slice < 0) poll_figure(figure.call, figure.period);
  }
  const bool listed = poll_clients(attention);
  poll_loads();
  return report(listed);
}

bool DevicePoller::due(Call call, Nanos period) {
  const CallState& known = state(call);
  if (terms_.last && !needs_time_to_pass(call)) return true;
  const Nanos thrift = period == kEveryRound ? kCheapThrift : kSlowThrift;
  if (is_lasting(known.code)) period = kRarely;
  // Rounds start a little early or late, which must not make a call miss its turn.
  const Nanos slack = std::min(terms_.interval, kOften) / 2;
  return known.pace.due(terms_.time + slack, period, thrift * terms_.devices);
}

template <class Action>
void DevicePoller::make(Call call, Action action) {
  const Nanos began = monotonic_now();
  state(call).code = driver_.attempt(call, slot_, action);
  state(call).pace.made(terms_.time, monotonic_now() - began);
}

void DevicePoller::poll_figure(Call call, Nanos period) {
  if (!due(call, period)) return;
  make(call, [&] { return figures_.read(call); });
  if (state(call).code == nvml::kSkipped) figures_.forget(call);
}

// They would be old by the time that the job takes this device.
void DevicePoller::forget_figures() {
  for (const Figure& figure : kFigures) {
    figures_.forget(figure.call);
    state(figure.call) = {};
  }
  figures_.restart_activity();
  state(Call::ClientUtilization) = {};
  loads_.reset();
}

void DevicePoller::read_list(Call call, const nvml::ProcessListFunctions& list,
                             std::vector<GpuClient>& into) {
  const std::vector<GpuClient> before = std::exchange(into, {});
  make(call, [&] { return read_clients(driver_.library(), list, handles_.own, into); });
  list_changed_ = list_changed_ || !same_pids(before, into);
}

// Whoever takes or leaves a device changes its memory, which is cheap to watch. A changed list is
// read again soon, because a process counts as a neighbour only when it is seen twice.
bool DevicePoller::poll_clients(Attention attention) {
  const auto used = figures_.readings().get(Metric::GpuMemoryUsedBytes);
  const Nanos when_quiet = attention == Attention::Full || !used ? kSecond : 2 * kSecond;
  const bool stirred = list_changed_ || used != used_when_listed_;
  if (!due(Call::ComputeClients, stirred ? kSoon : when_quiet)) return false;

  const nvml::Library& library = driver_.library();
  used_when_listed_ = used;
  list_changed_ = false;
  read_list(Call::ComputeClients, library.compute, compute_);
  if (list_changed_ || !mps_.empty() || due(Call::MpsClients, kSecond)) {
    read_list(Call::MpsClients, library.mps, mps_);
  }
  if (list_changed_ || due(Call::GraphicsClients, 2 * kSecond)) {
    read_list(Call::GraphicsClients, library.graphics, graphics_);
  }
  return true;
}

void DevicePoller::poll_loads() {
  if (slot_.slice >= 0) return;
  if (compute_.empty() && mps_.empty() && graphics_.empty()) {
    loads_.reset();
    return;
  }
  if (!due(Call::ClientUtilization, kSecond)) return;
  make(Call::ClientUtilization, [&] {
    return read_client_loads(driver_.library(), handles_.own, last_load_seen_, loads_.emplace());
  });
  if (state(Call::ClientUtilization).code != nvml::kSuccess) loads_.reset();
}

// A process can be in several lists, each of which gives all its memory.
std::vector<GpuClient> DevicePoller::merged_clients() const {
  std::vector<GpuClient> merged;
  const auto add = [&](const GpuClient& client) -> GpuClient& {
    const auto known = std::ranges::find(merged, client.pid, &GpuClient::pid);
    return known != merged.end() ? *known : merged.emplace_back(client);
  };
  for (const GpuClient& client : compute_) add(client).computes = true;
  for (const GpuClient& client : mps_) {
    GpuClient& entry = add(client);
    entry.computes = entry.through_mps = true;
  }
  for (const GpuClient& client : graphics_) add(client).draws = true;
  return merged;
}

Report DevicePoller::report(bool clients_are_fresh) {
  Report made{.slot = slot_, .clients_are_fresh = clients_are_fresh};
  bool lost = false;
  for (std::size_t call = 0; call < calls_.size(); ++call) {
    const nvml::Code code = calls_[call].code;
    if (code != nvml::kSuccess) made.failures.push_back({static_cast<Call>(call), slot_, code});
    lost = lost || code == nvml::kGpuIsLost;
  }
  if (lost) return made;
  made.readings = figures_.readings();
  if (state(Call::ComputeClients).code == nvml::kSuccess) made.clients = merged_clients();
  made.loads = loads_;
  return made;
}

}  // namespace rv::gpu
