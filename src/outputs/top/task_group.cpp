#include "outputs/top/task_group.hpp"

#include <algorithm>

#include "analysis/series/combine.hpp"
#include "analysis/series/resampler.hpp"
#include "analysis/summary/shared_figures.hpp"
#include "model/pointers.hpp"

namespace rv::top {

TaskGroup::TaskGroup(const LiveRun& run, const HostSummary* host)
    : run_(run),
      hosts_(host ? std::vector{host} : pointers_to(run.summary().hosts)),
      figures_(host ? host->figures : run.summary().figures) {
  bool has_ending = false;
  for (const HostSummary* one : hosts_) {
    for (const std::size_t index : one->recordings) {
      const LiveRecording& task = *tasks_.emplace_back(&run.tasks()[index]);
      const Nanos origin = task.recording().origin;
      covered_ = {std::min(covered_.begin, task.covered().begin - origin),
                  std::max(covered_.end, task.covered().end - origin)};
      has_ending |= task.is_over();
      is_over_ &= !is_reporting(run, task);
    }
  }
  is_silent_ = is_over_ && !has_ending;
  is_over_ &= has_ending;
}

Window TaskGroup::drawn() const {
  if (is_over_) return covered_;
  return {std::max(covered_.begin, covered_.end - kRecent), covered_.end};
}

TaskGroup::Inputs TaskGroup::inputs(Metric metric) const {
  Inputs inputs{metric};
  for (const HostSummary* host : hosts_)
    std::ranges::copy(sources_of(run_.summary(), *host, metric), std::back_inserter(inputs.parts));
  return inputs;
}

template <class Read>
std::optional<double> TaskGroup::combined(const Inputs& inputs, Read read) const {
  Combiner all(inputs.rule);
  for (const auto& [recording, id] : inputs.parts) {
    const LiveRecording& task = run_.tasks()[recording];
    if (const SubjectRollup* subject = task.fold().total().find(id)) all.add(read(task, *subject));
  }
  return all.result();
}

std::optional<double> TaskGroup::value(const Inputs& inputs) const {
  if (is_over_ && find_metric(inputs.metric)->unit == Unit::Bytes) return peak(inputs);
  return combined(
      inputs, [&](const LiveRecording& task, const SubjectRollup& one) -> std::optional<double> {
        if (is_over_) {
          Figures figures;
          figures.take(one, inputs.metric);
          return figures.stat(inputs.metric, &Stats::mean);
        }
        if (!is_silent_ && !is_reporting(run_, task)) return std::nullopt;
        return task.state().latest(one.subject.id, inputs.metric);
      });
}

std::optional<double> TaskGroup::peak(const Inputs& inputs) const {
  return combined(inputs,
                  [&](const auto&, const SubjectRollup& one) { return one.max(inputs.metric); });
}

std::optional<double> TaskGroup::last(const Inputs& inputs) const {
  return combined(inputs,
                  [&](const auto&, const SubjectRollup& one) { return one.last(inputs.metric); });
}

std::vector<std::optional<double>> TaskGroup::graph(const Inputs& inputs, std::size_t count) const {
  const Window stretch = drawn();
  std::vector<Combiner> columns;
  for (const auto& [recording, id] : inputs.parts) {
    const LiveRecording& task = run_.tasks()[recording];
    const Series* series = task.state().series(id, inputs.metric);
    if (series == nullptr) continue;
    const Nanos origin = task.recording().origin;
    auto slots =
        columns_of(*series, inputs.metric, {stretch.begin + origin, stretch.end + origin}, count);
    // Recorders write at different times, which must not show as a fall at the end of their sum.
    if (inputs.parts.size() > 1 && is_reporting(run_, task)) {
      const auto known =
          std::find_if(slots.rbegin(), slots.rend(), [](auto one) { return one.has_value(); });
      if (known != slots.rend()) std::fill(slots.rbegin(), known, *known);
    }
    columns.resize(count, Combiner(inputs.rule));
    for (std::size_t i = 0; i < count; ++i) columns[i].add(slots[i]);
  }
  std::vector<std::optional<double>> values(columns.size());
  std::ranges::transform(columns, values.begin(), &Combiner::result);
  return values;
}

bool is_reporting(const LiveRun& run, const LiveRecording& task) {
  const Summary& summary = run.summary();
  if (task.is_over()) return false;
  if (task.covered().end < task.outline().last_time) return true;
  if (summary.tasks[task.recording().index].status != RunStatus::Interrupted) return true;
  const double behind = summary.start_seconds + summary.duration_seconds -
                        task.recording().elapsed(task.covered().end);
  return behind < (summary.attempt.status == RunStatus::Running ? 0 : to_seconds(kLongestSilence));
}

std::vector<std::optional<double>> columns_of(const Series& series, Metric metric, Window stretch,
                                              std::size_t count) {
  std::vector<std::optional<double>> values(count);
  if (count == 0 || stretch.end <= stretch.begin) return values;
  const Nanos width = (stretch.end - stretch.begin - 1) / static_cast<Nanos>(count) + 1;
  Resampler resampler({stretch.begin, stretch.end, width});
  for (const Series::Point& point : series.points()) resampler.add(point);
  const Series columns = resampler.series();
  const bool is_size = find_metric(metric)->unit == Unit::Bytes;
  std::ranges::transform(columns.points(), values.begin(), [&](const Series::Point& column) {
    return is_size && column.weight > 0 ? column.max : column.mean_in_range();
  });
  return values;
}

}  // namespace rv::top
