#include "outputs/fleet/gatherer.hpp"

#include <algorithm>
#include <cstdlib>

#include "model/format.hpp"
#include "model/version.hpp"
#include "os/clock.hpp"

namespace rv::fleet {
namespace {

// A process that comes and goes between two scrapes counts only in the job's figures.
constexpr Nanos kLeastProcessAge = 2 * kSecond;

std::string name_of_run(const std::string& directory) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(directory.c_str(), nullptr),
                                                    std::free);
  const std::string path = real ? real.get() : directory;
  return as_label(path.substr(path.rfind('/') + 1));
}

bool has_samples(const LiveRecording& live) {
  return live.fold().total().last_time != 0;
}

template <class Value>
std::optional<Value> entry_in(const std::map<SubjectId, Value>& entries, SubjectId id) {
  const auto found = entries.find(id);
  return found == entries.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::shared_ptr<const Snapshot> Gatherer::gather(bool is_last) {
  local_.update(is_last);
  const auto& recordings = local_.recordings();
  if (std::ranges::none_of(recordings, has_samples)) return nullptr;
  if (previous_wall_ == 0) {
    run_name_ = name_of_run(local_.run().directory);
    previous_wall_ = recordings.front().outline().header.began_wall;
  }

  std::vector<Part> parts;
  parts.reserve(recordings.size());
  for (const LiveRecording& live : recordings) {
    const bool is_running = !is_last && live.outline().status() == RunStatus::Running;
    parts.push_back({parts.size(), live, is_running, find_roles(live.fold().total()),
                     find_ranks(live.fold().total())});
  }
  add_run(parts);
  for (const Part& part : parts) {
    for (const auto& [id, subject] : part.live.fold().total().subjects) {
      if (const auto labels = labels_of(part, subject.subject)) add_subject(part, subject, *labels);
    }
  }

  // Receivers keep milliseconds, and refuse a second value for the same one.
  const Nanos wall = std::max(wall_now(), previous_wall_ + kMillisecond);
  return std::make_shared<Snapshot>(
      Snapshot{wall, run_name_, as_label(recordings.front().recording().host),
               table_.close_round(std::exchange(previous_wall_, wall))});
}

void Gatherer::add_run(const std::vector<Part>& parts) {
  const OwnFamilies& own = own_families();
  table_.add(own.recorders, {}, std::ranges::count_if(parts, &Part::is_running), {});
  for (const Part& part : parts) {
    const Outline& outline = part.live.outline();
    const Nanos milliseconds = outline.clock.to_wall(outline.last_time) / kMillisecond;
    table_.add(own.last_sample, {}, milliseconds / 1e3, {part.number});
  }
  table_.add(own.info, {{"attempt", format("{}", local_.run().attempt)}, {"version", kVersion}}, 1,
             {});
  for (const Finding& finding : local_.summary().findings) {
    if (finding.active) table_.add(own.finding, Labeller::of_finding(finding), 1, {});
  }
}

std::optional<Labels> Gatherer::labels_of(const Part& part, const Subject& subject) {
  if (subject.as<ProcessInfo>() != nullptr) return labels_of_process(part, subject.id);
  if (const auto* steps = subject.as<StepperInfo>()) return labels_of_process(part, steps->process);
  if (const auto* phase = subject.as<PhaseInfo>()) return labeller_.of_phase(*phase);
  if (families_of(subject.scope()).empty()) return std::nullopt;
  if (subject.ended && subject.scope() != Scope::Job) return std::nullopt;
  if (const auto* cgroup = subject.as<CgroupInfo>())
    return labeller_.of_cgroup(*cgroup, part.live.outline().header.writer.pid_namespace);
  if (const auto* gpu = subject.as<GpuInfo>())
    return gpu->belongs_to_job ? std::optional(labeller_.of_gpu(*gpu)) : std::nullopt;
  if (const auto* share = subject.as<GpuProcessInfo>()) {
    const SubjectRollup* gpu = part.live.fold().total().find(share->gpu);
    const GpuInfo* info = gpu == nullptr ? nullptr : gpu->subject.as<GpuInfo>();
    auto labels = labels_of_process(part, share->process);
    if (info == nullptr || !labels) return std::nullopt;
    std::ranges::move(labeller_.of_gpu(*info), std::back_inserter(*labels));
    return labels;
  }
  return Labels{};
}

std::optional<Labels> Gatherer::labels_of_process(const Part& part, SubjectId id) {
  const SubjectRollup* found = part.live.fold().total().find(id);
  const ProcessInfo* process = found == nullptr ? nullptr : found->subject.as<ProcessInfo>();
  if (!part.is_running || process == nullptr || found->subject.ended) return std::nullopt;
  if (part.live.outline().last_time - found->subject.began < kLeastProcessAge) return std::nullopt;
  return labeller_.of_process(process->name, entry_in(part.roles, id), entry_in(part.ranks, id));
}

void Gatherer::add_subject(const Part& part, const SubjectRollup& subject, const Labels& labels) {
  using enum SeriesTable::Standing;
  const SeriesTable::Source source{part.number, subject.subject.id};
  const Scope scope = subject.subject.scope();
  if (scope == Scope::Process) table_.add(own_families().instances, labels, 1, source);
  // These are sampled only when the job marks something.
  const bool is_marked = scope == Scope::Phase || scope == Scope::Stepper;
  for (const CataloguedFamily& family : families_of(scope)) {
    const auto last = subject.last(family.metric);
    const auto value = is_marked ? last : level_of(part, source.subject, family.metric);
    if (family.kind == MetricKind::Counter) {
      const auto standing = !part.is_running ? Final : value ? Current : Unreadable;
      if (last) table_.add(family, labels, *last / family.divisor, source, standing);
    } else if (value && part.is_running) {
      table_.add(family, labels, *value / family.divisor, source);
    }
  }
}

std::optional<double> Gatherer::level_of(const Part& part, SubjectId subject, Metric metric) const {
  const auto own = part.live.present().latest(subject, metric);
  const bool is_limit = metric == Metric::MemoryLimitBytes || metric == Metric::CpuLimitCores ||
                        metric == Metric::AllowedCpus;
  const auto& hosts = local_.summary().hosts;
  if (!own || !is_limit || subject != kJobSubject || local_.recordings().size() == 1) return own;
  // The summary knows which tasks share their limits.
  return hosts.empty() ? own : hosts.front().figures.stat(metric, &Stats::final);
}

}  // namespace rv::fleet
