#include "analysis/binding_cgroup.hpp"
#include "analysis/findings/cpu_shortage.hpp"
#include "analysis/findings/rules.hpp"

namespace rv::findings {

void find_cpu_throttled(const Case& run, Findings& found) {
  constexpr double kThrottledPercent = 25;
  const SubjectRollup* cgroup = binding_cgroup(run.rollup, Metric::CpuThrottledPercent);
  const auto quota = cgroup == nullptr ? std::nullopt : cgroup->last(Metric::CgroupCpuLimitCores);
  if (!quota) return;
  const auto stretch =
      run.history.timeline().when_at_least(kThrottledPercent, [&](const Timeline::Slice& slice) {
        // A job that is idle loses nothing when its neighbours use the quota up.
        const bool is_working = slice.mean(kJobSubject, Metric::CpuCores) >= *quota / 10;
        return is_working ? slice.mean(cgroup->subject.id, Metric::CpuThrottledPercent)
                          : std::nullopt;
      });
  // One busy thread under a quota of one core is throttled in many periods, but only for instants.
  const auto held_back = cgroup->growth(Metric::CpuThrottledTime);
  if (held_back && *held_back < 0.05 * to_seconds(stretch.time)) return;
  auto one = cpu_shortage(run, "cpu-throttled", stretch, *quota);
  if (!one) return;
  one->message.insert(0, format("For {} of the run, the CPU quota of {:g} core{} ran out in "
                                "{:.0f}% of its periods, which stops every thread.",
                                show_share(run.share_of_run(stretch.time)), *quota,
                                *quota == 1 ? "" : "s", stretch.mean));
  one->evidence.set("throttled_percent", stretch.mean);
  found.push_back(std::move(*one));
}

}  // namespace rv::findings
