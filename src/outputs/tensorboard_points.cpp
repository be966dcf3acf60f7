#include "outputs/tensorboard_points.hpp"

#include <utility>

#include "analysis/shared_figures.hpp"
#include "outputs/dashboard_tags.hpp"

namespace rv {

void TensorBoardPoints::ending(const RunEnding& /*ending*/) {
  close_point();
  has_ended_ = true;
}

void TensorBoardPoints::close_point() {
  if (point_.values.empty()) return;
  closed.push_back({point_.period, point_.step, point_.wall, std::exchange(point_.values, {})});
}

void TensorBoardPoints::row(const Sample& job) {
  if (job.span == 0) return;
  // A tick comes a little after its due time, so it counts where most of its span lies.
  const std::int64_t period = (job.time - job.span / 2 - origin_) / pace_.period;
  const auto own = job.readings.get_stored(Metric::StepNumber);
  const std::int64_t step = pace_.axis == TensorBoardAxis::Time
                                ? period
                                : own.value_or(job.readings.get_stored(Metric::Steps).value_or(0));
  // A step that outlasts the period still has only one point.
  if (period != point_.period && (step != point_.step || !is_alone_)) close_point();
  if (point_.values.empty()) point_.period = period;
  point_.step = step;
  point_.wall = to_wall(job.time);
  for (const auto& [id, entry] : subjects()) {
    if (id == kJobSubject) gather({"Job"}, entry, job.span);
    if (id == kHostSubject) gather({"CPU"}, entry, job.span);
    const auto* gpu = entry.subject.as<GpuInfo>();
    if (gpu != nullptr && gpu->belongs_to_job) gather({label_of(*gpu), gpu->uuid}, entry, job.span);
  }
}

void TensorBoardPoints::gather(const Curve& of, const Entry& entry, Nanos span) {
  const Scope scope = entry.subject.scope();
  for (const DashboardTag& tag : dashboard_tags()) {
    if (tag.scope != scope || (tag.needs && !entry.readings.get(*tag.needs))) continue;
    const auto whole = tag.percent_of ? entry.readings.get(*tag.percent_of) : std::nullopt;
    const auto scaled = tag.scaled(entry.readings.get(tag.metric), whole);
    if (!scaled) continue;
    Value& value = point_.values[{of.group, of.gpu, tag.name}];
    if (!tag.is_averaged) value = {};
    value.sum += *scaled * span;
    value.weight += span;
    if (scope == Scope::Job || is_own_share_of_gpu(tag.metric))
      value.share_of = tag.percent_of ? limiting_cgroup(entry) : "";
  }
}

std::string TensorBoardPoints::limiting_cgroup(const Entry& job) const {
  for (const auto& [id, entry] : subjects()) {
    const auto* cgroup = entry.subject.as<CgroupInfo>();
    const auto limit = entry.readings.get(Metric::CgroupMemoryLimitBytes);
    if (cgroup != nullptr && limit == job.readings.get(Metric::MemoryLimitBytes))
      return pid_namespace_ + cgroup->path;
  }
  return "";
}

}  // namespace rv
