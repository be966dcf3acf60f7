#pragma once

#include <deque>
#include <map>
#include <string>
#include <utility>

#include "analysis/read/current_state.hpp"
#include "analysis/summary/run_figures.hpp"
#include "outputs/tensorboard/tags.hpp"

namespace rv {

enum class TensorBoardAxis { Time, Steps };

// There is a point for each period. Its step is the period's number, or the job's step at its end.
struct TensorBoardPace {
  Nanos period = kSecond;
  TensorBoardAxis axis = TensorBoardAxis::Time;
};

// Turns one recording into points.
class TensorBoardPoints : public CurrentState {
 public:
  struct Curve {
    std::string group;  // Such as "Job" or "GPU0".
    std::string gpu;    // Its UUID.
    std::string_view name;

    auto operator<=>(const Curve&) const = default;
  };

  struct Value {
    double sum = 0;
    double weight = 0;
    const DashboardTag* tag = nullptr;
    std::string cgroup;  // Set for a percentage of a cgroup's limit, which tasks may share.
  };

  struct Point {
    std::int64_t period = 0;
    std::int64_t step = 0;
    Nanos wall = 0;
    std::map<Curve, Value> values;
  };

  // Points of tasks that share a host must end with their periods, to be added up.
  TensorBoardPoints(Nanos origin, const TensorBoardPace& pace, bool is_alone)
      : origin_(origin), pace_(pace), is_alone_(is_alone) {}

  void header(const RunHeader& header) override { pid_namespace_ = header.writer.pid_namespace; }

  void ending(const RunEnding& /*ending*/) override {
    close_point();
    has_ended_ = true;
  }

  // Ends the point that is being filled, though its period has not passed.
  void close_point() {
    if (point_.values.empty()) return;
    closed.push_back({point_.period, point_.step, point_.wall, std::exchange(point_.values, {})});
  }

  // No later point will have an earlier period.
  std::int64_t open_period() const { return point_.period; }
  bool has_ended() const { return has_ended_; }

  std::deque<Point> closed;

 private:
  void row(const Sample& job) override {
    if (job.span == 0) return;
    // A tick comes a little after its due time, so it counts where most of its span lies.
    const std::int64_t period = (job.time - job.span / 2 - origin_) / pace_.period;
    const auto own = job.readings.get_stored(Metric::StepNumber);
    const std::int64_t step =
        pace_.axis == TensorBoardAxis::Time
            ? period
            : own.value_or(job.readings.get_stored(Metric::Steps).value_or(0));
    // A step that outlasts the period still has only one point.
    if (period != point_.period && (step != point_.step || !is_alone_)) close_point();
    if (point_.values.empty()) point_.period = period;
    point_.step = step;
    point_.wall = to_wall(job.time);
    for (const auto& [id, entry] : subjects()) {
      if (id == kJobSubject) add_readings({"Job"}, entry, job.span);
      if (id == kHostSubject) add_readings({"CPU"}, entry, job.span);
      const auto* gpu = entry.subject.as<GpuInfo>();
      if (gpu != nullptr && gpu->belongs_to_job)
        add_readings({label_of(*gpu), gpu->uuid}, entry, job.span);
    }
  }

  void add_readings(const Curve& of, const Entry& entry, Nanos span) {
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
      value.tag = &tag;
      if (tag.percent_of == Metric::MemoryLimitBytes) value.cgroup = limiting_cgroup(entry);
    }
  }

  std::string limiting_cgroup(const Entry& job) const {
    for (const auto& [id, entry] : subjects()) {
      const auto* cgroup = entry.subject.as<CgroupInfo>();
      const auto limit = entry.readings.get(Metric::CgroupMemoryLimitBytes);
      if (cgroup != nullptr && limit == job.readings.get(Metric::MemoryLimitBytes))
        return pid_namespace_ + cgroup->path;
    }
    return "";
  }

  Nanos origin_;
  TensorBoardPace pace_;
  bool is_alone_;
  std::string pid_namespace_;
  Point point_;
  bool has_ended_ = false;
};

}  // namespace rv
