#include "analysis/shared_figures.hpp"

#include <algorithm>
#include <set>

#include "model/text.hpp"

namespace rv {
namespace {

using enum Metric;
using Tasks = std::vector<const TaskSummary*>;

constexpr std::array kOwnGpuFigures{
    GpuJobMemoryBytes, GpuJobUtilizationPercent, GpuAllocatedBytes,     GpuReservedBytes,
    GpuContextBytes,   GpuAllocatorCacheBytes,   GpuPeakAllocatedBytes, GpuAllocatorOoms};

// The task that lasted longest speaks for what they share.
std::vector<std::size_t> longest_first(const Summary& summary, const HostSummary& host) {
  std::vector<std::size_t> order = host.recordings;
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t task) { return summary.tasks[task].end_seconds; });
  return order;
}

std::vector<Tasks> grouped_by(const std::vector<TaskSummary>& tasks,
                              std::string TaskSummary::* key) {
  std::map<std::string, std::size_t> places;
  std::vector<Tasks> groups;
  for (const TaskSummary& task : tasks) {
    const auto [place, is_new] = places.try_emplace(task.*key, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&task);
  }
  return groups;
}

// What a figure is of, where tasks may have that in common.
std::optional<std::string> shared_subject(const TaskSummary& task, Metric metric) {
  if (find_metric(metric)->describes(Scope::Host)) return "";
  const auto cgroup =
      task.cgroup_names.find(metric == MemoryLimitBytes ? CgroupMemoryLimitBytes : metric);
  return cgroup == task.cgroup_names.end() ? std::nullopt : std::optional(cgroup->second);
}

std::size_t count_cpus(const Tasks& tasks) {
  constexpr int kHighestCpu = 1 << 16;
  std::set<int> cpus;
  for (const TaskSummary* task : tasks) {
    for (std::string_view span : split(task->cpus, ',')) {
      const int first = parse_integer<int>(take_until(span, '-')).value_or(0);
      const int last = std::min(parse_integer<int>(span).value_or(first), kHighestCpu);
      for (int cpu = std::max(first, 0); cpu <= last; ++cpu) cpus.insert(cpu);
    }
  }
  return cpus.size();
}

void cap(Figures& figures, Metric metric, std::optional<double> most) {
  const auto stats = figures.gauges.find(metric);
  if (stats == figures.gauges.end() || !(most > 0)) return;
  for (const auto& [name, which] : kStatistics)
    stats->second.*which = std::min(stats->second.*which, *most);
}

Figures figures_of_machine(Tasks tasks) {
  if (tasks.size() == 1) return tasks.front()->figures;
  std::ranges::stable_sort(tasks, std::greater(), &TaskSummary::end_seconds);
  std::set<std::pair<Metric, std::string>> counted;
  std::vector<Figures> own;
  own.reserve(tasks.size());
  std::vector<const Figures*> parts;
  for (const TaskSummary* task : tasks) {
    const auto is_counted = [&](const auto& figure) {
      const auto subject = shared_subject(*task, figure.first);
      return subject && !counted.emplace(figure.first, *subject).second;
    };
    Figures& figures = own.emplace_back(task->figures);
    std::erase_if(figures.gauges, is_counted);
    std::erase_if(figures.totals, is_counted);
    parts.push_back(&figures);
  }
  Figures all = combine(parts);
  for (const Metric metric : {AllowedCpus, CpuLimitCores}) {
    cap(all, metric, count_cpus(tasks));
    cap(all, metric, all.stat(HostCpus, &Stats::max));
  }
  cap(all, CpuLimitCores, all.stat(CgroupCpuLimitCores, &Stats::max));
  return all;
}

void add_share(GpuSummary& gpu, GpuSummary other) {
  gpu.seen_also.push_back({other.recording, other.subject});
  for (const Metric metric : kOwnGpuFigures) {
    const Stats* share = other.figures.gauge(metric);
    if (share == nullptr) continue;
    for (const auto& [name, which] : kStatistics)
      gpu.figures.gauges[metric].*which += share->*which;
  }
  cap(gpu.figures, GpuJobUtilizationPercent, 100);
  if (const auto failures = other.figures.total(GpuAllocatorOoms))
    gpu.figures.totals[GpuAllocatorOoms] += *failures;
  if (other.info.ownership == Ownership::Shared) gpu.info.ownership = Ownership::Shared;
  std::ranges::move(other.processes, std::back_inserter(gpu.processes));
}

}  // namespace

std::vector<HostSummary> summarize_hosts(const std::vector<TaskSummary>& tasks) {
  std::vector<HostSummary> hosts;
  for (const Tasks& group : grouped_by(tasks, &TaskSummary::host)) {
    HostSummary host{group.front()->host, RunStatus::Finished, figures_of_machine(group)};
    for (const TaskSummary* task : group) {
      host.status = std::max(host.status, task->status);
      host.recordings.push_back(task - tasks.data());
    }
    host.cgroups = group.front()->cgroups;
    hosts.push_back(std::move(host));
  }
  return hosts;
}

Figures figures_of_job(const std::vector<TaskSummary>& tasks) {
  const std::vector<Tasks> groups = grouped_by(tasks, &TaskSummary::machine);
  std::vector<Figures> machines;
  machines.reserve(groups.size());
  std::vector<const Figures*> parts;
  parts.reserve(groups.size());
  for (const Tasks& group : groups)
    parts.push_back(&machines.emplace_back(figures_of_machine(group)));
  return combine(parts);
}

std::vector<GpuSummary> merge_gpus(std::vector<GpuSummary> gpus) {
  std::map<std::string, std::size_t> hosts;
  for (const GpuSummary& gpu : gpus) hosts.try_emplace(gpu.host, hosts.size());
  std::ranges::stable_sort(gpus, {}, [&](const GpuSummary& gpu) {
    return std::tuple{hosts[gpu.host], gpu.info.index, gpu.info.mig_index,
                      std::string_view(gpu.info.uuid),
                      -gpu.figures.stat(GpuJobMemoryBytes, &Stats::max).value_or(0)};
  });
  // In containers, tasks may know one GPU by different numbers.
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  std::vector<GpuSummary> merged;
  for (GpuSummary& gpu : gpus) {
    const auto [place, is_new] = places.try_emplace({gpu.host, gpu.info.uuid}, merged.size());
    if (is_new) {
      merged.push_back(std::move(gpu));
    } else {
      add_share(merged[place->second], std::move(gpu));
    }
  }
  return merged;
}

bool is_own_share_of_gpu(Metric metric) {
  return std::ranges::count(kOwnGpuFigures, metric) > 0;
}

std::vector<Sighting> sightings_of(const Summary& summary, const HostSummary& host, Metric metric) {
  std::vector<Sighting> sightings;
  std::set<std::string> counted;
  for (const std::size_t index : longest_first(summary, host)) {
    const TaskSummary& task = summary.tasks[index];
    if (task.figures.gauge(metric) == nullptr) continue;
    const auto shared = shared_subject(task, metric);
    if (shared && !counted.insert(*shared).second) continue;
    const auto cgroup = task.cgroups.find(metric);
    const SubjectId own = find_metric(metric)->describes(Scope::Host) ? kHostSubject : kJobSubject;
    sightings.push_back({index, cgroup == task.cgroups.end() ? own : cgroup->second});
  }
  return sightings;
}

std::vector<Sighting> sightings_of(const GpuSummary& gpu, Metric metric) {
  std::vector<Sighting> sightings{{gpu.recording, gpu.subject}};
  if (is_own_share_of_gpu(metric)) std::ranges::copy(gpu.seen_also, std::back_inserter(sightings));
  return sightings;
}

Repeats::Repeats(const Summary& summary) {
  for (const GpuSummary& gpu : summary.gpus)
    subjects_.insert(gpu.seen_also.begin(), gpu.seen_also.end());
  for (const HostSummary& host : summary.hosts) {
    std::map<std::string, std::size_t> speakers;
    const auto note = [&](const std::string& name, Sighting one) {
      if (speakers.try_emplace(name, one.recording).first->second != one.recording)
        subjects_.insert(one);
    };
    for (const std::size_t index : longest_first(summary, host)) {
      const TaskSummary& task = summary.tasks[index];
      note("", {index, kHostSubject});
      for (const auto& [metric, id] : task.cgroups) note(task.cgroup_names.at(metric), {index, id});
    }
  }
}

bool Repeats::has(Sighting sighting, Metric metric) const {
  return has(sighting) && !is_own_share_of_gpu(metric);
}

}  // namespace rv
