#include "recorder/marks/phase_ledger.hpp"

#include <utility>

namespace rv {
namespace {

using enum Metric;

// The job's figures under the names that a phase gives them, with its GPUs taken together.
Readings figures_for_phases(const LatestFigures& latest) {
  Readings figures;
  for (const Metric metric : {CpuTime, CpuCores, MemoryBytes}) {
    figures.set(metric, latest.job.readings.get(metric));
  }
  const auto add = [&](Metric sum, std::optional<double> part) {
    if (part) figures.set(sum, figures.get(sum).value_or(0) + *part);
  };
  int loads = 0;
  for (const auto& [id, gpu] : latest.gpus) {
    const Readings& own = gpu.readings;
    const bool is_shared = gpu.info.ownership == Ownership::Shared;
    const auto load = own.get(is_shared ? GpuJobUtilizationPercent : GpuUtilizationPercent);
    const auto held = own.get(GpuJobMemoryBytes);
    loads += load ? 1 : 0;
    add(PhaseGpuUtilizationPercent, load);
    add(PhaseGpuMemoryBytes, held || is_shared ? held : own.get(GpuMemoryUsedBytes));
    add(PhaseGpuAllocatedBytes, own.get(GpuAllocatedBytes));
    if (is_shared) continue;
    add(PhaseGpuPower, own.get(GpuPower));
    add(PhaseGpuEnergy, gpu.energy_so_far);
  }
  if (const auto load = figures.get(PhaseGpuUtilizationPercent)) {
    figures.set(PhaseGpuUtilizationPercent, *load / loads);
  }
  return figures;
}

}  // namespace

bool PhaseLedger::add(const PhaseProgress& progress, Nanos now, RecordSink& sink) {
  if (accounts_.size() >= channel::kMostPhases && !accounts_.contains(progress.name)) return false;
  Account& account = accounts_[progress.name];
  if (account.subject == kNoSubject) {
    account.subject = ids_.next();
    sink.describe({.id = account.subject, .began = now, .info = PhaseInfo{progress.name}});
    Sample zero{.subject = account.subject, .time = now};
    for (const Metric metric : {PhaseCount, PhaseTime}) zero.readings.set(metric, 0);
    sink.sample(zero);
  }
  account.begun = std::min(account.begun + progress.begun, kForever / 2);
  account.time = std::min(account.time + progress.time, kForever / 2);
  account.overlap = std::max(account.overlap.value_or(0), progress.time);
  account.is_open |= progress.is_open;
  return true;
}

void PhaseLedger::close_tick(const LatestFigures& latest, RecordSink& sink) {
  Readings now = figures_for_phases(latest);
  for (auto& [name, account] : accounts_) {
    if (account.overlap) record(account, latest.job, now, sink);
    account.overlap.reset();
    account.was_open = std::exchange(account.is_open, false);
  }
  before_ = std::move(now);
}

void PhaseLedger::record(Account& account, const Sample& job, const Readings& now,
                         RecordSink& sink) const {
  const Nanos overlap = std::max(std::min(*account.overlap, job.span), kMicrosecond);
  Sample sample{.subject = account.subject, .time = job.time, .span = overlap};
  sample.readings.set(PhaseCount, account.begun);
  sample.readings.set(PhaseTime, to_seconds(account.time));

  for (const Metric metric : {CpuTime, PhaseGpuEnergy}) {
    const auto from = before_.get(metric);
    const auto to = now.get(metric);
    if (from && to && job.span > 0) {
      if (!account.shares.contains(metric)) {
        Sample zero{.subject = account.subject, .time = job.time};
        zero.readings.set(metric, 0);
        sink.sample(zero);
      }
      account.shares[metric] += std::max(*to - *from, 0.0) * overlap / job.span;
    }
    if (account.shares.contains(metric)) sample.readings.set(metric, account.shares[metric]);
  }
  for (const Metric rate : {CpuCores, PhaseGpuUtilizationPercent, PhaseGpuPower}) {
    sample.readings.set(rate, now.get(rate));
  }
  // What is held after a phase has ended may be the next one's doing.
  const bool has_ended = account.was_open && !account.is_open;
  for (const Metric level : {MemoryBytes, PhaseGpuMemoryBytes, PhaseGpuAllocatedBytes}) {
    sample.readings.set(level, (has_ended || !now.get(level) ? before_ : now).get(level));
  }
  sink.sample(sample);
}

}  // namespace rv
