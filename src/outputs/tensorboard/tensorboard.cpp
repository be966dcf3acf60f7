#include "outputs/tensorboard/tensorboard.hpp"

#include <algorithm>

#include "analysis/series/combine.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"
#include "outputs/tensorboard/event_file.hpp"

namespace rv {

std::string HostCurves::take_records(bool is_last) {
  const std::int64_t end = is_last ? INT64_MAX : first_open_period();
  std::map<std::int64_t, std::vector<Point>> periods;
  for (TensorBoardPoints& task : tasks_) {
    if (is_last) task.close_point();
    for (; !task.closed.empty() && task.closed.front().period < end; task.closed.pop_front()) {
      Point& point = task.closed.front();
      if (point.period >= next_period_) periods[point.period].push_back(std::move(point));
    }
  }
  std::string records;
  for (const auto& [period, points] : periods) {
    records += record_of(points);
    next_period_ = period + 1;
  }
  return records;
}

// A task whose recording has stopped growing is not waited for.
std::int64_t HostCurves::first_open_period() const {
  std::int64_t latest = 0;
  for (const TensorBoardPoints& task : tasks_) latest = std::max(latest, task.open_period());
  const std::int64_t silent_before = latest - kLongestSilence / pace_.period - 1;
  std::int64_t earliest = INT64_MAX;
  for (const TensorBoardPoints& task : tasks_) {
    if (!task.has_ended() && task.open_period() >= silent_before)
      earliest = std::min(earliest, task.open_period());
  }
  return earliest;
}

std::string HostCurves::record_of(const std::vector<Point>& points) {
  const std::int64_t step = std::ranges::max_element(points, {}, &Point::step)->step;
  if (std::exchange(last_step_, step) == step && !has_one_task_) return "";
  std::map<std::pair<std::string, std::string>, Combiner> by_tag_and_cgroup;
  for (const Point& point : points) {
    for (const auto& [curve, value] : point.values) {
      const std::string tag = format("{}{}/{}", prefix_, group_of(curve), curve.name);
      const MetricInfo& info = *find_metric(value.tag->metric);
      const Combiner empty(info.combine_within(value.tag->scope), info.unit);
      by_tag_and_cgroup.try_emplace({tag, value.cgroup}, empty)
          .first->second.add(value.sum / value.weight);
    }
  }
  // Of several cgroups, the one that is nearest to its limit is shown.
  std::map<std::string, double> scalars;
  for (const auto& [key, combiner] : by_tag_and_cgroup)
    scalars[key.first] = std::max(scalars[key.first], *combiner.result());
  return tensorboard::scalars_record(points.front().wall, step, scalars);
}

// Tasks in containers may each know a different GPU as number 0.
const std::string& HostCurves::group_of(const TensorBoardPoints::Curve& curve) {
  constexpr std::size_t kUuidPrefixLength = 8;
  if (curve.gpu.empty()) return curve.group;
  const auto [group, is_new] = gpu_groups_.try_emplace(curve.gpu);
  if (!is_new) return group->second;
  const bool is_taken =
      std::ranges::any_of(gpu_groups_, [&](const auto& one) { return one.second == curve.group; });
  const std::string id = curve.gpu.substr(curve.gpu.find('-') + 1, kUuidPrefixLength);
  return group->second = is_taken ? format("{}-{}", curve.group, id) : curve.group;
}

bool write_tensorboard_events(const Run& run, const TensorBoardPace& pace,
                              const std::function<void(std::string_view)>& write) {
  std::map<std::string, std::vector<const Recording*>> hosts;
  for (const Recording& recording : run.recordings) hosts[recording.host].push_back(&recording);
  std::string records = tensorboard::first_record(wall_now());
  bool has_steps = false;
  for (const auto& [host, recordings] : hosts) {
    HostCurves curves(pace, hosts.size() > 1 ? host + '/' : "", recordings.size() == 1);
    for (const Recording* recording : recordings)
      read_recording(*recording, curves.add_task(recording->origin));
    write(std::exchange(records, {}) + curves.take_records(/*is_last=*/true));
    has_steps = has_steps || curves.has_steps();
  }
  return has_steps;
}

}  // namespace rv
