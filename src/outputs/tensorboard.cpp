#include "outputs/tensorboard.hpp"

#include "analysis/summary.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"
#include "outputs/dashboard_tags.hpp"
#include "outputs/event_file.hpp"

namespace rv {

void TensorBoardPoints::row(const Sample& job) {
  if (job.span == 0) return;
  // A tick comes a little after its due time, so it counts where most of its span lies.
  const std::int64_t period = (job.time - job.span / 2 - origin_) / pace_.period;
  const auto own = job.readings.get_stored(Metric::StepNumber);
  const std::int64_t step = pace_.axis == TensorBoardAxis::Time
                                ? period
                                : own.value_or(job.readings.get_stored(Metric::Steps).value_or(0));
  // A step that outlasts the period still has only one point.
  if (period != period_ && step != step_) close_point();
  if (point_.empty()) period_ = period;
  step_ = step;
  last_time_ = job.time;
  for (const auto& [id, entry] : subjects()) {
    if (id == kJobSubject) gather("Job", entry, job.span);
    if (id == kHostSubject) gather("CPU", entry, job.span);
    const auto* gpu = entry.subject.as<GpuInfo>();
    if (gpu != nullptr && gpu->belongs_to_job) gather(label_of(*gpu), entry, job.span);
  }
}

void TensorBoardPoints::gather(const std::string& group, const Entry& entry, Nanos span) {
  for (const DashboardTag& tag : dashboard_tags()) {
    if (tag.scope != entry.subject.scope() || (tag.needs && !entry.readings.get(*tag.needs)))
      continue;
    const auto whole = tag.percent_of ? entry.readings.get(*tag.percent_of) : std::nullopt;
    const auto value = tag.scaled(entry.readings.get(tag.metric), whole);
    if (!value) continue;
    Gathered& gathered = point_[format("{}{}/{}", prefix_, group, tag.name)];
    if (!tag.is_averaged) gathered = {};
    gathered.sum += *value * span;
    gathered.weight += span;
  }
}

void TensorBoardPoints::close_point() {
  if (point_.empty()) return;
  std::map<std::string, double> scalars;
  for (const auto& [tag, gathered] : point_) scalars[tag] = gathered.sum / gathered.weight;
  records_ += tensorboard::scalars_record(to_wall(last_time_), step_, scalars);
  point_.clear();
}

std::string tensorboard_events(const Run& run, const TensorBoardPace& pace) {
  std::string records = tensorboard::first_record(wall_now());
  for (const Recording& recording : run.recordings) {
    TensorBoardPoints points(recording.origin, pace,
                             run.recordings.size() > 1 ? recording.host + '/' : "");
    read_recording(recording, points);
    points.close_point();
    records += points.take_records();
  }
  return records;
}

}  // namespace rv
