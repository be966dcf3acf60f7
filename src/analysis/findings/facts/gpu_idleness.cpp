#include "analysis/findings/facts/gpu_idleness.hpp"

#include <algorithm>

#include "analysis/findings/thresholds.hpp"

namespace rv::findings {
namespace {

double idle_share_of(const GpuIdleness::Gpu& gpu) {
  const bool is_idle = gpu.has_worked && !gpu.is_shared && gpu.utilization &&
                       *gpu.utilization < kGpuMostlyIdlePercent;
  return is_idle ? 1 - *gpu.utilization / 100 : 0;
}

}  // namespace

void GpuIdleness::describe(const Subject& subject) {
  if (subject.ended) profile_.end_thread(subject.id);
  const auto* info = subject.as<GpuInfo>();
  if (info == nullptr) return;
  Gpu& gpu = gpus_[subject.id];
  gpu.is_shared = info->ownership == Ownership::Shared || !info->belongs_to_job;
  if (subject.ended) gpu.utilization.reset();
}

void GpuIdleness::sample(const Sample& sample) {
  if (const auto found = gpus_.find(sample.subject); found != gpus_.end()) {
    found->second.utilization = sample.readings.get(Metric::GpuUtilizationPercent);
    found->second.has_worked |= found->second.utilization >= kGpuStartedPercent;
  }
  if (sample.subject != kJobSubject) return;
  double sum = 0;
  int working = 0;
  for (auto& [id, gpu] : gpus_) {
    const double share = awaits_input_ ? 0 : idle_share_of(gpu);
    if (gpu.utilization) gpu.observed += static_cast<Nanos>(weight_ * sample.span);
    working += gpu.has_worked && !gpu.is_shared ? 1 : 0;
    sum += share;
    // A sample with no span follows a gap in the records.
    if (share == 0 || sample.span == 0) {
      gpu.idle_since = sample.time;
      continue;
    }
    gpu.idle += static_cast<Nanos>(weight_ * share * sample.span);
    gpu.last_idle = sample.time;
    if (sample.time - gpu.idle_since <= gpu.longest_end - gpu.longest_begin) continue;
    gpu.longest_begin = gpu.idle_since;
    gpu.longest_end = sample.time;
  }
  idle_share_ = sum / std::max(working, 1);
}

void GpuIdleness::stacks(const StackRound& round) {
  // A round lists only what changed, so it must be added even if its weight is 0.
  StackRound weighted = round;
  weighted.span = static_cast<Nanos>(weight_ * idle_share_ * round.span);
  profile_.add(weighted);
}

bool GpuIdleness::is_idle() const {
  return std::ranges::any_of(gpus_, [](const auto& one) { return idle_share_of(one.second) > 0; });
}

}  // namespace rv::findings
