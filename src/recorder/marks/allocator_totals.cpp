#include "recorder/marks/allocator_totals.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "model/text.hpp"
#include "probes/nvidia/ownership/gpu_selection.hpp"

namespace rv {
namespace {

using enum Metric;

// Returns the UUID of the GPU that a report names, or an empty string if there is none.
std::string uuid_of(std::string_view device, std::span<const GpuDevice> devices, Nanos now,
                    RecordSink& sink) {
  const std::string_view name = take_until(device, '\0');
  Variables environment;
  for (std::string_view variable : split(device, '\0')) {
    const std::string key(take_until(variable, '='));
    environment[key] = variable;
  }
  const auto found = find_job_gpus(devices, name, environment);
  if (found.size() != 1) {
    sink.notice(
        now, format("The job reported memory on '{}', which is not one of the GPUs here: {}.", name,
                    list_gpus(devices)));
    return "";
  }
  if (name.starts_with("cuda:") && !cuda_numbering(devices, environment).provable) {
    sink.notice(now,
                "CUDA may number these GPUs differently from nvidia-smi, so the job's allocator "
                "figures may be shown on the wrong one. Report them by UUID, or set "
                "CUDA_DEVICE_ORDER=PCI_BUS_ID.");
  }
  return devices[found.front()].uuid;
}

// Returns `whole` minus `part`, or 0. They are read at different moments, so the part may briefly
// exceed the whole.
std::optional<double> rest_of(const Readings& readings, Metric whole, Metric part) {
  const auto all = readings.get(whole);
  const auto some = readings.get(part);
  return all && some ? std::optional(std::max(*all - *some, 0.0)) : std::nullopt;
}

}  // namespace

void AllocatorTotals::begin_tick() {
  ++ticks_;
  for (auto& [uuid, sums] : gpus_) sums.levels.clear();
}

void AllocatorTotals::add(std::uint64_t sender, const AllocatorReport& report,
                          std::span<const GpuDevice> devices, Nanos now, RecordSink& sink) {
  constexpr std::size_t kMostSources = 16384;
  if (devices.empty() || sources_.size() >= kMostSources) return;
  const auto [place, is_new] = sources_.try_emplace({sender, report.device});
  Source& source = place->second;
  if (is_new) source.uuid = uuid_of(report.device, devices, now, sink);
  if (source.uuid.empty()) return;

  Sums& sums = gpus_[source.uuid];
  for (const auto& [metric, value] : {std::pair{GpuAllocatedBytes, report.allocated},
                                      {GpuReservedBytes, report.reserved},
                                      {GpuPeakAllocatedBytes, report.peak}}) {
    if (value) sums.levels.set(metric, sums.levels.get(metric).value_or(0) + *value);
  }
  if (!report.failures) return;
  // Failures that are already counted at the first sample happened before the recording began.
  const double before =
      std::exchange(source.failures, report.failures).value_or(ticks_ == 1 ? *report.failures : 0);
  sums.failures = sums.failures.value_or(0) + std::max(*report.failures - before, 0.0);
}

void AllocatorTotals::forget(std::uint64_t sender) {
  sources_.erase(sources_.lower_bound({sender, ""}), sources_.lower_bound({sender + 1, ""}));
}

void AllocatorTotals::complete(const std::string& uuid, Sample& sample, RecordSink& sink) {
  Sums& sums = gpus_.at(uuid);
  if (sums.failures && !std::exchange(sums.has_sent_zero, true)) {
    Sample zero{.subject = sample.subject, .time = sample.time};
    zero.readings.set(GpuAllocatorOoms, 0);
    sink.sample(zero);
  }
  Readings& readings = sample.readings;
  for (const auto [metric, value] : sums.levels) readings.set_stored(metric, value);
  readings.set(GpuAllocatorOoms, sums.failures);
  readings.set(GpuAllocatorCacheBytes, rest_of(readings, GpuReservedBytes, GpuAllocatedBytes));
  readings.set(GpuContextBytes, rest_of(readings, GpuJobMemoryBytes, GpuReservedBytes));
}

}  // namespace rv
