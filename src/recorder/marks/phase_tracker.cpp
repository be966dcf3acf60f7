#include "recorder/marks/phase_tracker.hpp"

#include <utility>

namespace rv {
namespace {

using enum Metric;

// Returns the job's figures as the metrics of a phase, with all of its GPUs combined.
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

bool PhaseTracker::add(const PhaseProgress& progress, Nanos now, RecordSink& sink) {
  if (phases_.size() >= channel::kMostPhases && !phases_.contains(progress.name)) return false;
  PhaseTotals& totals = phases_[progress.name];
  if (totals.subject == kNoSubject) {
    totals.subject = ids_.next();
    sink.describe({.id = totals.subject, .began = now, .info = PhaseInfo{progress.name}});
    Sample zero{.subject = totals.subject, .time = now};
    for (const Metric metric : {PhaseCount, PhaseTime}) zero.readings.set(metric, 0);
    sink.sample(zero);
  }
  totals.begun = std::min(totals.begun + progress.begun, kForever / 2);
  totals.time = std::min(totals.time + progress.time, kForever / 2);
  totals.overlap = std::max(totals.overlap.value_or(0), progress.time);
  totals.is_open |= progress.is_open;
  return true;
}

void PhaseTracker::close_tick(const LatestFigures& latest, RecordSink& sink) {
  Readings now = figures_for_phases(latest);
  for (auto& [name, totals] : phases_) {
    if (totals.overlap) record(totals, latest.job, now, sink);
    totals.overlap.reset();
    totals.was_open = std::exchange(totals.is_open, false);
  }
  before_ = std::move(now);
}

void PhaseTracker::record(PhaseTotals& totals, const Sample& job, const Readings& now,
                          RecordSink& sink) const {
  const Nanos overlap = std::max(std::min(*totals.overlap, job.span), kMicrosecond);
  Sample sample{.subject = totals.subject, .time = job.time, .span = overlap};
  sample.readings.set(PhaseCount, totals.begun);
  sample.readings.set(PhaseTime, to_seconds(totals.time));

  for (const Metric metric : {CpuTime, PhaseGpuEnergy}) {
    const auto from = before_.get(metric);
    const auto to = now.get(metric);
    if (from && to && job.span > 0) {
      if (!totals.shares.contains(metric)) {
        Sample zero{.subject = totals.subject, .time = job.time};
        zero.readings.set(metric, 0);
        sink.sample(zero);
      }
      totals.shares[metric] += std::max(*to - *from, 0.0) * overlap / job.span;
    }
    if (totals.shares.contains(metric)) sample.readings.set(metric, totals.shares[metric]);
  }
  for (const Metric rate : {CpuCores, PhaseGpuUtilizationPercent, PhaseGpuPower}) {
    sample.readings.set(rate, now.get(rate));
  }
  // Memory read after a phase has ended may belong to the next phase, so the previous tick's is
  // used.
  const bool has_ended = totals.was_open && !totals.is_open;
  for (const Metric level : {MemoryBytes, PhaseGpuMemoryBytes, PhaseGpuAllocatedBytes}) {
    sample.readings.set(level, (has_ended || !now.get(level) ? before_ : now).get(level));
  }
  sink.sample(sample);
}

}  // namespace rv
