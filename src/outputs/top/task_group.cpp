#include "outputs/top/task_group.hpp"

#include <algorithm>

#include "analysis/shared_figures.hpp"

namespace rv::top {
namespace {

using Blend = TaskGroup::Feed::Blend;

class Blender {
 public:
  void add(std::optional<double> value) {
    if (!value) return;
    sum_ += *value;
    highest_ = std::max(highest_, value);
    ++count_;
  }

  std::optional<double> result(Blend blend) const {
    if (count_ == 0 || blend == Blend::Highest) return highest_;
    return blend == Blend::Mean ? sum_ / count_ : sum_;
  }

 private:
  double sum_ = 0;
  std::optional<double> highest_;
  int count_ = 0;
};

std::vector<const HostSummary*> all_hosts(const Summary& summary) {
  std::vector<const HostSummary*> hosts;
  hosts.reserve(summary.hosts.size());
  for (const HostSummary& host : summary.hosts) hosts.push_back(&host);
  return hosts;
}

}  // namespace

TaskGroup::TaskGroup(const LiveRun& run)
    : TaskGroup(run, all_hosts(run.summary()), run.summary().figures) {}

TaskGroup::TaskGroup(const LiveRun& run, const HostSummary& host)
    : TaskGroup(run, {&host}, host.figures) {}

TaskGroup::TaskGroup(const LiveRun& run, std::vector<const HostSummary*> hosts,
                     const Figures& figures)
    : run_(run), hosts_(std::move(hosts)), figures_(figures) {
  bool has_ending = false;
  for (const HostSummary* host : hosts_) {
    for (const std::size_t index : host->recordings) {
      const LiveRecording& task = *tasks_.emplace_back(&run.tasks()[index]);
      const Nanos origin = task.recording().origin;
      covered_ = {std::min(covered_.begin, task.covered().begin - origin),
                  std::max(covered_.end, task.covered().end - origin)};
      has_ending |= task.is_over();
      is_over_ &= !is_present(run, task);
    }
  }
  is_silent_ = is_over_ && !has_ending;
  is_over_ &= has_ending;
}

Window TaskGroup::drawn() const {
  if (is_over_) return covered_;
  return {std::max(covered_.begin, covered_.end - kRecent), covered_.end};
}

TaskGroup::Feed TaskGroup::feed(Metric metric) const {
  const MetricInfo& info = *find_metric(metric);
  Feed feed{metric, {}, info.unit == Unit::Percent ? Blend::Mean : Blend::Sum};
  for (const HostSummary* host : hosts_) {
    std::ranges::copy(sightings_of(run_.summary(), *host, metric), std::back_inserter(feed.parts));
  }
  return feed;
}

template <class Read>
std::optional<double> TaskGroup::blend(const Feed& feed, Read read) const {
  Blender all;
  for (const auto& [recording, id] : feed.parts) {
    const LiveRecording& task = run_.tasks()[recording];
    if (const SubjectRollup* subject = task.fold().total().find(id)) all.add(read(task, *subject));
  }
  return all.result(feed.blend);
}

std::optional<double> TaskGroup::value(const Feed& feed) const {
  if (is_over_ && find_metric(feed.metric)->unit == Unit::Bytes) return peak(feed);
  return blend(feed,
               [&](const LiveRecording& task, const SubjectRollup& one) -> std::optional<double> {
                 if (is_over_) {
                   Figures figures;
                   figures.take(one, feed.metric);
                   return figures.stat(feed.metric, &Stats::mean);
                 }
                 if (!is_silent_ && !is_present(run_, task)) return std::nullopt;
                 return task.present().latest(one.subject.id, feed.metric);
               });
}

std::optional<double> TaskGroup::peak(const Feed& feed) const {
  return blend(feed, [&](const auto&, const SubjectRollup& one) { return one.max(feed.metric); });
}

std::optional<double> TaskGroup::last(const Feed& feed) const {
  return blend(feed, [&](const auto&, const SubjectRollup& one) { return one.last(feed.metric); });
}

std::vector<std::optional<double>> TaskGroup::course(const Feed& feed, Window stretch,
                                                     std::size_t count) const {
  std::vector<Blender> columns;
  for (const auto& [recording, id] : feed.parts) {
    const LiveRecording& task = run_.tasks()[recording];
    const Trail* trail = task.present().trail(id, feed.metric);
    if (trail == nullptr) continue;
    const Nanos origin = task.recording().origin;
    auto slots = trail->slots({stretch.begin + origin, stretch.end + origin}, count);
    // Recorders write at different moments, which must not show as a fall at the end of their sum.
    if (feed.parts.size() > 1 && is_present(run_, task)) {
      const auto known =
          std::find_if(slots.rbegin(), slots.rend(), [](auto one) { return one.has_value(); });
      if (known != slots.rend()) std::fill(slots.rbegin(), known, *known);
    }
    columns.resize(count);
    for (std::size_t i = 0; i < count; ++i) columns[i].add(slots[i]);
  }
  std::vector<std::optional<double>> values;
  values.reserve(columns.size());
  for (const Blender& column : columns) values.push_back(column.result(feed.blend));
  return values;
}

bool is_present(const LiveRun& run, const LiveRecording& task) {
  const Summary& summary = run.summary();
  if (task.is_over()) return false;
  if (task.covered().end < task.outline().last_time) return true;
  if (summary.tasks[task.recording().index].status != RunStatus::Interrupted) return true;
  const double behind = summary.start_seconds + summary.duration_seconds -
                        task.recording().elapsed(task.covered().end);
  return behind < (summary.attempt.status == RunStatus::Running ? 0 : to_seconds(kLongestSilence));
}

}  // namespace rv::top
