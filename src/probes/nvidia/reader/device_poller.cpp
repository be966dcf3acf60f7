#include "probes/nvidia/reader/device_poller.hpp"

#include <cmath>
#include <utility>

#include "os/clock.hpp"
#include "probes/nvidia/reader/client_lists.hpp"

namespace rv::gpu {
namespace {

constexpr Nanos kEveryRound = 0;
constexpr Nanos kOften = 100 * kMillisecond;
constexpr Nanos kSoon = 200 * kMillisecond;
constexpr Nanos kRarely = 5 * kSecond;

// These limit one kind of call, summed over all devices, to 1% of the time if it is made in every
// round, and otherwise to 0.5%.
constexpr Nanos kEveryRoundCostMultiple = 100;
constexpr Nanos kPeriodicCostMultiple = 200;

struct PolledFigure {
  DriverCall call;
  Nanos period;
  bool of_slices;  // False if the whole GPU's figure would be mistaken for a MIG slice's.
};

// Memory is not listed here, because it is read at every poll level.
constexpr PolledFigure kFigures[] = {
    {DriverCall::Utilization, kEveryRound, false},
    {DriverCall::Power, kOften, false},
    {DriverCall::Energy, kOften, false},
    {DriverCall::PowerLimit, kRarely, false},
    {DriverCall::Throttling, kOften, true},
    {DriverCall::Clocks, kOften, true},
    {DriverCall::Temperature, kSecond, true},
    {DriverCall::Activity, kSecond, true},
    {DriverCall::Ecc, kRarely, true},
};

bool is_lasting(nvml::Code code) {
  return code == nvml::kNotSupported || code == nvml::kNoPermission ||
         code == nvml::kFunctionNotFound || code == nvml::kGpuIsLost;
}

// These calls measure over the time since the previous call, which must not be too short.
bool needs_time_to_pass(DriverCall call) {
  return call == DriverCall::Activity || call == DriverCall::ClientUtilization;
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

std::optional<DeviceReport> DevicePoller::poll(const RoundSettings& settings, PollLevel level) {
  settings_ = settings;
  if (level == PollLevel::UsersOnly) {
    if (std::exchange(read_fully_, false)) forget_figures();
    poll_figure(DriverCall::Memory, kSoon);
    return poll_clients(level) ? std::optional(report(true)) : std::nullopt;
  }
  read_fully_ = true;
  poll_figure(DriverCall::Memory, kEveryRound);
  for (const PolledFigure& figure : kFigures) {
    if (figure.call == DriverCall::Clocks) {
      poll_clocks(figure.period);
    } else if (figure.of_slices || slot_.slice < 0) {
      poll_figure(figure.call, figure.period);
    }
  }
  const bool listed = poll_clients(level);
  poll_loads();
  return report(listed);
}

bool DevicePoller::due(DriverCall call, Nanos period) {
  const CallState& known = state(call);
  if (settings_.last && !needs_time_to_pass(call)) return true;
  const Nanos cost_multiple =
      period == kEveryRound ? kEveryRoundCostMultiple : kPeriodicCostMultiple;
  if (is_lasting(known.code)) period = kRarely;
  // Rounds start a little early or late, which must not make a call miss its turn.
  const Nanos slack = std::min(settings_.interval, kOften) / 2;
  return known.schedule.due(settings_.time + slack, period, cost_multiple * settings_.devices);
}

template <class Action>
void DevicePoller::make(DriverCall call, Action action) {
  const Nanos began = monotonic_now();
  state(call).code = driver_.attempt(call, slot_, action);
  state(call).schedule.made(settings_.time, monotonic_now() - began);
}

void DevicePoller::poll_figure(DriverCall call, Nanos period) {
  if (!due(call, period)) return;
  make(call, [&] { return figures_.read(call); });
  if (state(call).code == nvml::kSkipped) figures_.forget(call);
}

// Clocks move with the load, or when something holds them back. Both have just been read.
void DevicePoller::poll_clocks(Nanos period) {
  using enum Metric;
  constexpr double kNotableChangeOfLoad = 10;
  const Readings& readings = figures_.readings();
  const auto load = readings.get(GpuUtilizationPercent);
  const bool is_free = readings.get(GpuPowerThrottledPercent) == 0 &&
                       readings.get(GpuThermalThrottledPercent) == 0 &&
                       readings.get(GpuHardwareThrottledPercent) == 0;
  const bool are_steady = is_free && load && steady_clocks_load_ &&
                          std::abs(*load - *steady_clocks_load_) < kNotableChangeOfLoad;
  if (!due(DriverCall::Clocks, are_steady ? kSecond : period)) return;
  const auto clocks = [&] {
    return std::pair(readings.get(GpuSmClock), readings.get(GpuMemoryClock));
  };
  const auto before = clocks();
  poll_figure(DriverCall::Clocks, period);
  steady_clocks_load_ = is_free && before.first && clocks() == before ? load : std::nullopt;
}

// The figures are dropped, because they would be stale by the time that the job uses this device.
void DevicePoller::forget_figures() {
  for (const PolledFigure& figure : kFigures) {
    figures_.forget(figure.call);
    state(figure.call) = {};
  }
  figures_.restart_activity();
  state(DriverCall::ClientUtilization) = {};
  loads_.reset();
}

void DevicePoller::read_list(DriverCall call, const nvml::ProcessListFunctions& list,
                             std::vector<GpuClient>& into) {
  const std::vector<GpuClient> before = std::exchange(into, {});
  make(call, [&] { return read_clients(driver_.library(), list, handles_.own, into); });
  list_changed_ = list_changed_ || !same_pids(before, into);
}

// A process that starts or stops using a device changes its used memory, which is cheap to read and
// triggers a new list. A changed list is read again soon, because a process counts as another user
// only after it is seen twice.
bool DevicePoller::poll_clients(PollLevel level) {
  const auto used = figures_.readings().get(Metric::GpuMemoryUsedBytes);
  const Nanos when_quiet = level == PollLevel::Full || !used ? kSecond : 2 * kSecond;
  const bool has_changed = list_changed_ || used != used_when_listed_;
  if (!due(DriverCall::ComputeClients, has_changed ? kSoon : when_quiet)) return false;

  const nvml::Library& library = driver_.library();
  used_when_listed_ = used;
  list_changed_ = false;
  read_list(DriverCall::ComputeClients, library.compute, compute_);
  if (list_changed_ || !mps_.empty() || due(DriverCall::MpsClients, kSecond)) {
    read_list(DriverCall::MpsClients, library.mps, mps_);
  }
  if (list_changed_ || due(DriverCall::GraphicsClients, 2 * kSecond)) {
    read_list(DriverCall::GraphicsClients, library.graphics, graphics_);
  }
  return true;
}

void DevicePoller::poll_loads() {
  if (slot_.slice >= 0) return;
  if (compute_.empty() && mps_.empty() && graphics_.empty()) {
    loads_.reset();
    return;
  }
  if (!due(DriverCall::ClientUtilization, kSecond)) return;
  make(DriverCall::ClientUtilization, [&] {
    return read_client_loads(driver_.library(), handles_.own, last_load_seen_, loads_.emplace());
  });
  if (state(DriverCall::ClientUtilization).code != nvml::kSuccess) loads_.reset();
}

// A process can be in several lists. Each gives its whole memory, so the amounts are not added.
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

DeviceReport DevicePoller::report(bool clients_are_fresh) {
  DeviceReport made{.slot = slot_, .clients_are_fresh = clients_are_fresh};
  bool lost = false;
  for (std::size_t call = 0; call < calls_.size(); ++call) {
    const nvml::Code code = calls_[call].code;
    if (code != nvml::kSuccess)
      made.failures.push_back({static_cast<DriverCall>(call), slot_, code});
    lost = lost || code == nvml::kGpuIsLost;
  }
  if (lost) return made;
  made.readings = figures_.readings();
  if (state(DriverCall::ComputeClients).code == nvml::kSuccess) made.clients = merged_clients();
  made.loads = loads_;
  return made;
}

}  // namespace rv::gpu
