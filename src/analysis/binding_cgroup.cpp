#include "analysis/binding_cgroup.hpp"

#include <tuple>

namespace rv {
namespace {

using enum Metric;

// Above 0 for a cgroup with a limit on what `metric` measures, and the higher the tighter.
double tightness(const SubjectRollup& cgroup, Metric metric) {
  // Version 1 counts a kill only in the victim's cgroup, not in the one whose limit was reached.
  if (metric == OomKills && cgroup.subject.as<CgroupInfo>()->version == 1) {
    return cgroup.max(OomKills).value_or(0);
  }
  switch (metric) {
    case CgroupCpuLimitCores:
    case CgroupCpuCores:
    case CpuThrottledTime:
    case CpuThrottledPercent: {
      const auto quota = cgroup.last(CgroupCpuLimitCores);
      return quota > 0 ? 1 / *quota : 0;
    }
    case CpuPressurePercent:
    case IoPressurePercent: return 0;
    default: {
      const auto limit = cgroup.last(CgroupMemoryLimitBytes);
      return limit > 0 ? (1 + cgroup.max(CgroupMemoryHeldBytes).value_or(0)) / *limit : 0;
    }
  }
}

}  // namespace

const SubjectRollup* binding_cgroup(const Rollup& rollup, Metric metric) {
  const SubjectRollup* best = nullptr;
  std::tuple<double, Nanos, std::size_t> best_rank;
  for (const auto& [id, subject] : rollup.subjects) {
    const auto* info = subject.subject.as<CgroupInfo>();
    if (info == nullptr || subject.find(metric) == nullptr) continue;
    const std::tuple rank{tightness(subject, metric), subject.subject.ended.value_or(kForever),
                          info->path.size()};
    if (best != nullptr && rank <= best_rank) continue;
    best = &subject;
    best_rank = rank;
  }
  return best;
}

}  // namespace rv
