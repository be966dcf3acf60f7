#include "analysis/findings/rules/growth.hpp"

namespace rv::findings {
namespace {

using enum Metric;

// Returns how much a series' floor rose in the last five sixths of the growth.
double rise_of(const Series& series, const Growth& growth) {
  std::optional<double> first;
  double last = 0;
  for (const Series::Point& point : series.points()) {
    if (point.begin < growth.begin + (growth.end - growth.begin) / 6 || point.end > growth.end)
      continue;
    if (!first) first = point.min;
    last = point.min;
  }
  return last - first.value_or(0);
}

// `owner` is a GPU, or the job for the host's memory.
const ProcessFacts* grew_most(const RecordingFacts& run, SubjectId owner, const Growth& growth) {
  std::pair<double, const ProcessFacts*> most{0, nullptr};
  const bool is_host = owner == kJobSubject;
  for (const auto& [id, one] : run.rollup.subjects) {
    const auto* share = one.subject.as<GpuProcessInfo>();
    if (!is_host && (share == nullptr || share->gpu != owner)) continue;
    const ProcessFacts* process = run.process(is_host ? id : share->process);
    if (process == nullptr || process->ended().value_or(kForever) < growth.begin) continue;
    const double rise = rise_of(run.series(id, is_host ? MemoryBytes : GpuJobMemoryBytes), growth);
    if (rise > most.first) most = {rise, process};
  }
  return most.second;
}

// Returns 0 for a time before the series began.
double memory_at(const Series& series, Nanos time) {
  const auto& points = series.points();
  const auto after = std::ranges::upper_bound(points, time, {}, &Series::Point::begin);
  return after == points.begin() ? 0 : std::prev(after)->mean;
}

// What processes took as they started and imported, less what those that ended gave back.
struct StartUps {
  double bytes = 0;
  int new_processes = 0;
  std::map<SubjectId, int> by_parent;
};

StartUps start_ups_during(const RecordingFacts& run, const Growth& growth) {
  StartUps found;
  for (const auto& [id, process] : run.processes()) {
    const Nanos ended = process.ended().value_or(kForever);
    if (ended < growth.begin || process.began() > growth.end) continue;
    const Series series = run.series(id, MemoryBytes);
    const double before = memory_at(series, growth.begin);
    const bool is_new = process.began() > growth.begin;
    if (ended < growth.end) {
      found.bytes -= before;
      found.new_processes -= is_new ? 0 : 1;
      continue;
    }
    const Nanos started = std::min(start_up_end(run, process), growth.end);
    if (started > growth.begin) found.bytes += memory_at(series, started) - before;
    if (!is_new) continue;
    ++found.new_processes;
    ++found.by_parent[process.info.parent];
  }
  return found;
}

void name_holders(const RecordingFacts& run, const ProcessFacts& process, MemoryLeak& found) {
  constexpr std::size_t kMostNamed = 3;
  const HolderReport* report =
      run.history.observations().holders_of(process.id(), HolderReport::Resource::Memory);
  found.needs_allocations = report == nullptr && !process.main_thread.empty();
  const double rise = rise_of(run.series(process.id(), MemoryBytes), found.growth);
  for (const Maker& maker : makers_in(run, report, &Holder::growth)) {
    const double least = found.holders.empty() ? kTopHolderShare : kOtherHolderShare;
    if (maker.amount < least * rise || found.holders.size() == kMostNamed) break;
    found.holders.push_back(maker);
  }
  if (!found.holders.empty()) found.code = found.holders.front().code;
}

std::optional<MemoryLeak> leak_in(const RecordingFacts& run, SubjectId owner, Metric metric,
                                  std::optional<double> limit, double taken_by_others) {
  const auto growth = steady_growth(run.series(owner, metric), kShortestLeak);
  // The last peak includes what comes and goes in each step, so the floor's own rise must be
  // enough.
  if (!growth || std::min(growth->to - growth->from, growth->per_second * growth->seconds()) <
                     std::max(kSmallestLeak, kSmallestLeakShare * growth->from))
    return std::nullopt;
  MemoryLeak found{run.diagnosis(Severity::Warning, growth->begin, growth->end), *growth, limit};
  if (limit) {
    found.seconds_left = growth->seconds_until(*limit - taken_by_others);
    found.severity =
        leak_severity(*found.seconds_left, run.has_job_ended() && !run.has_job_failed());
  }
  const StartUps start_ups = owner == kJobSubject ? start_ups_during(run, *growth) : StartUps{};
  if (start_ups.bytes >= kStartUpGrowthShare * (growth->to - growth->from)) {
    if (start_ups.new_processes < kFewestLeakedProcesses) return std::nullopt;
    found.new_processes = start_ups.new_processes;
    const auto parent = std::ranges::max_element(start_ups.by_parent, {},
                                                 [](const auto& one) { return one.second; });
    if (const ProcessFacts* process = run.process(parent->first)) found.process = process->name();
  } else if (const ProcessFacts* process = grew_most(run, owner, *growth)) {
    found.process = process->name();
    if (owner == kJobSubject) name_holders(run, *process, found);
  }
  return found;
}

}  // namespace

std::vector<MemoryLeak> find_memory_leak(const RecordingFacts& run) {
  std::vector<MemoryLeak> found;
  const auto peak = [&](Metric metric) {
    return run.figures.stat(metric, &Stats::max).value_or(0);
  };
  const bool is_limited = run.figures.gauge(MemoryLimitBytes) != nullptr;
  const auto limit =
      run.figures.stat(is_limited ? MemoryLimitBytes : HostMemoryTotalBytes, &Stats::final);
  const double others =
      is_limited ? 0 : std::max(peak(HostMemoryUsedBytes) - peak(MemoryBytes), 0.0);
  if (const auto leak = leak_in(run, kJobSubject, MemoryBytes, limit, others))
    found.emplace_back(*leak).is_job_limit = is_limited;

  for (const GpuSummary& gpu : run.gpus) {
    // An allocator's cache grows in steps, so its count of live tensors shows a leak better.
    const bool counts_tensors = gpu.figures.gauge(GpuAllocatedBytes) != nullptr;
    const auto leak = leak_in(
        run, gpu.subject, counts_tensors ? GpuAllocatedBytes : GpuJobMemoryBytes,
        gpu.usable_bytes(), gpu.figures.stat(GpuOtherMemoryBytes, &Stats::final).value_or(0));
    if (leak) found.emplace_back(*leak).gpu = gpu.info;
  }
  return found;
}

}  // namespace rv::findings
