#include "analysis/findings/rules/rules.hpp"

namespace rv::findings {
namespace {

using enum Metric;

template <class Shortage>
std::vector<Shortage> if_lasting(const RecordingFacts& run, const TimeAbove& when, double cores) {
  const double share = run.share_of_run(when.time);
  if (when.time < kShortestCpuShortage || share < kCpuShortageShare) return {};
  CpuShortage found{run.diagnosis(Severity::Warning, when.begin, when.end), cores,
                    run.figures.stat(Threads, &Stats::max).value_or(1),
                    run.figures.stat(Metric::Processes, &Stats::p50).value_or(1), when.mean};
  StackTimes stacks;
  for (const auto& [id, process] : run.processes()) add_to(stacks, process.all_threads);
  found.code = run.busiest_code(stacks);
  found.share = share;
  return {Shortage{found}};
}

}  // namespace

std::vector<CpuThrottled> find_cpu_throttled(const RecordingFacts& run) {
  const SubjectRollup* cgroup = binding_cgroup(run.rollup, CpuThrottledPercent);
  const auto quota = cgroup == nullptr ? std::nullopt : cgroup->last(CgroupCpuLimitCores);
  if (!quota) return {};
  const Series used = run.series(kJobSubject, CpuCores);
  // A job that is idle loses nothing when its neighbours use the quota up.
  const auto while_working = [&](const Series::Point& point) {
    return mean_at(used, point) >= kThrottledOwnUse * *quota ? std::optional(point.mean)
                                                             : std::nullopt;
  };
  const TimeAbove throttled = time_above(run.series(cgroup->subject.id, CpuThrottledPercent),
                                         kThrottledPercent, while_working);
  const auto stopped = cgroup->growth(CpuThrottledTime);
  if (stopped && *stopped < kThrottledTimeShare * to_seconds(throttled.time)) return {};
  return if_lasting<CpuThrottled>(run, throttled, *quota);
}

std::vector<CpuOversubscribed> find_cpu_oversubscribed(const RecordingFacts& run) {
  const auto cores = run.figures.stat(CpuLimitCores, &Stats::p50);
  if (!cores) return {};
  const Series waiting = run.series(kJobSubject, CpuWaitCores);
  // Only the job's own threads are counted, so a busy neighbour makes no difference.
  const auto runnable = [&](const Series::Point& running) {
    const auto more = mean_at(waiting, running);
    return more ? std::optional(running.mean + *more) : std::nullopt;
  };
  const double too_many = std::max(kOversubscribedFactor * *cores, *cores + kOversubscribedThreads);
  return if_lasting<CpuOversubscribed>(
      run, time_above(run.series(kJobSubject, CpuCores), too_many, runnable), *cores);
}

}  // namespace rv::findings
