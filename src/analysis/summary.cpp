#include "analysis/summary.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "analysis/binding_cgroup.hpp"
#include "analysis/findings/rules.hpp"
#include "model/format.hpp"

namespace rv {
namespace {

// Gathers the outlines of an attempt's recordings.
class AttemptBuilder {
 public:
  void add(const Outline& outline) {
    attempt_.status = std::max(is_empty_ ? RunStatus::Finished : attempt_.status, outline.status());
    if (outline.ending && (is_empty_ || !has_failed())) attempt_.exit = outline.ending->exit;
    is_empty_ = false;
    if (outline.header.began_wall == 0) return;
    const Nanos began = outline.header.began_wall;
    attempt_.started_wall = std::min(attempt_.started_wall.value_or(kForever), began);
    // The wall clock may have been stepped since, so only the monotonic one gives a length.
    ended_wall_ = std::max(ended_wall_, began + outline.last_time - outline.header.began);
    attempt_.duration_seconds = to_seconds(ended_wall_ - *attempt_.started_wall);
  }

  AttemptSummary finish(int number) const {
    AttemptSummary attempt = attempt_;
    attempt.number = number;
    return attempt;
  }

 private:
  bool has_failed() const { return attempt_.exit.signal || attempt_.exit.code.value_or(0) != 0; }

  AttemptSummary attempt_;
  Nanos ended_wall_ = 0;
  bool is_empty_ = true;
};

std::optional<int> pid_of(const Rollup& rollup, SubjectId id) {
  const SubjectRollup* found = rollup.find(id);
  const ProcessInfo* process = found == nullptr ? nullptr : found->subject.as<ProcessInfo>();
  return process == nullptr ? std::nullopt : std::optional(process->pid);
}

HostSummary summarize_host(const std::string& name, RunStatus status, const Rollup& rollup) {
  HostSummary host{name, status};
  Figures& figures = host.figures;
  for (const SubjectId id : {kJobSubject, kHostSubject}) {
    if (const SubjectRollup* subject = rollup.find(id)) figures.take(*subject);
  }
  if (const SubjectRollup* job = rollup.find(kJobSubject)) figures.take_brief_rates(*job);
  for (const MetricInfo& info : catalogue()) {
    if (!info.describes(Scope::Cgroup)) continue;
    if (const auto* cgroup = binding_cgroup(rollup, info.metric)) {
      figures.take(*cgroup, info.metric);
      host.cgroups[info.metric] = cgroup->subject.id;
    }
  }
  return host;
}

class SummaryBuilder {
 public:
  explicit SummaryBuilder(const Run& run) : run_(run) { summary_.directory = run.directory; }

  void add(const FoldedRecording& part) {
    const Rollup& rollup = part.fold.total();
    const std::string& host = part.recording.host;
    attempt_.add(part.outline);
    add_outline(part.recording, part.outline);
    summary_.hosts.push_back(summarize_host(host, part.outline.status(), rollup));
    std::vector<GpuSummary> gpus = summarize_gpus(host, rollup);
    std::ranges::move(findings::find_all(findings::Case(part, summary_.hosts.back().figures, gpus)),
                      std::back_inserter(summary_.findings));
    std::ranges::move(gpus, std::back_inserter(summary_.gpus));
    add_processes(part.recording, rollup);
    add_steps(rollup, summary_.steps);
    add_phases(rollup, summary_.phases);
    for (const Event& event : part.fold.events()) {
      summary_.events.push_back({host, part.recording.elapsed(event.time), event});
    }
    stacks_.add(host, rollup);
    add_recorder(part.fold);
  }

  Summary finish() {
    summary_.attempt = attempt_.finish(run_.attempt);
    std::map<int, AttemptBuilder> attempts{{run_.attempt, attempt_}};
    for (const RecordingPath& path : run_.other_attempts) {
      attempts[path.attempt].add(read_outline(path));
    }
    for (const auto& [number, attempt] : attempts)
      summary_.attempts.push_back(attempt.finish(number));

    std::vector<const Figures*> hosts;
    hosts.reserve(summary_.hosts.size());
    for (const HostSummary& host : summary_.hosts) hosts.push_back(&host.figures);
    summary_.figures = combine(hosts);
    // Ranks step together, so neither of these is a sum over hosts.
    if (summary_.steps.count > 0) summary_.figures.totals[Metric::Steps] = summary_.steps.count;
    if (const Stats* number = hosts.empty() ? nullptr : hosts.front()->gauge(Metric::StepNumber)) {
      summary_.figures.gauges[Metric::StepNumber] = *number;
    }
    for (const GpuSummary& gpu : summary_.gpus) {
      const auto energy = gpu.figures.total(Metric::GpuEnergy);
      if (!energy || gpu.info.ownership == Ownership::Shared) continue;
      summary_.gpu_energy_joules = summary_.gpu_energy_joules.value_or(0) + *energy;
    }
    std::ranges::stable_sort(summary_.events, {}, &EventSummary::seconds);
    summary_.stacks = stacks_.finish();
    findings::arrange(summary_.findings, run_.ignored_findings);
    return std::move(summary_);
  }

 private:
  void add_outline(const Recording& recording, const Outline& outline) {
    if (summary_.command.empty()) summary_.command = outline.header.command;
    summary_.attached |= outline.header.attached;
    if (outline.ending) summary_.ending = outline.ending->reason;
    if (outline.header.began_wall == 0) {
      add_notice("The recording was cut short before its first sample.");
      return;
    }
    const Nanos begin = std::max(recording.window.begin, recording.origin);
    const Nanos end = std::min(recording.window.end, outline.last_time);
    summary_.start_seconds = recording.elapsed(begin);
    summary_.duration_seconds = std::max(summary_.duration_seconds, to_seconds(end - begin));
    summary_.last_sample_wall =
        std::max(summary_.last_sample_wall.value_or(0), outline.clock.to_wall(end));
  }

  void add_processes(const Recording& recording, const Rollup& rollup) {
    const auto roles = find_roles(rollup);
    for (const auto& [id, subject] : rollup.subjects) {
      const auto* info = subject.subject.as<ProcessInfo>();
      if (info == nullptr) continue;
      ProcessSummary process{.host = recording.host,
                             .info = *info,
                             .parent_pid = pid_of(rollup, info->parent),
                             .start_seconds = recording.elapsed(subject.subject.began),
                             .subject = id};
      if (const auto role = roles.find(id); role != roles.end()) process.role = role->second;
      if (const auto ended = subject.subject.ended) process.end_seconds = recording.elapsed(*ended);
      process.figures.take(subject);
      summary_.processes.push_back(std::move(process));
    }
  }

  void add_recorder(const RecordingFold& fold) {
    if (const SubjectRollup* subject = fold.total().find(kRecorderSubject)) {
      Figures own;
      own.take(*subject);
      summary_.recorder.figures = combine({&summary_.recorder.figures, &own});
    }
    summary_.recorder.stack_samples += fold.total().profile.rounds().samples;
    for (const std::string& notice : fold.notices()) add_notice(notice);
  }

  void add_notice(const std::string& notice) {
    auto& notices = summary_.recorder.notices;
    if (std::ranges::count(notices, notice) == 0) notices.push_back(notice);
  }

  const Run& run_;
  Summary summary_;
  StackSummarizer stacks_;
  AttemptBuilder attempt_;
};

}  // namespace

Summary summarize(const Run& run) {
  SummaryBuilder builder(run);
  for (const Recording& recording : run.recordings) {
    RecordingFold fold;
    const Outline outline = read_recording(recording, fold);
    builder.add({recording, outline, fold});
  }
  return builder.finish();
}

Summary summarize(const Run& run, const FoldedRecording& only) {
  return summarize(run, std::vector{only});
}

Summary summarize(const Run& run, const std::vector<FoldedRecording>& parts) {
  SummaryBuilder builder(run);
  for (const FoldedRecording& part : parts) builder.add(part);
  return builder.finish();
}

std::vector<GpuSummary> summarize_gpus(const std::string& host, const Rollup& rollup) {
  std::map<SubjectId, GpuSummary> by_id;
  for (const auto& [id, subject] : rollup.subjects) {
    if (const auto* gpu = subject.subject.as<GpuInfo>(); gpu != nullptr && gpu->belongs_to_job) {
      by_id[id] = {.host = host, .info = *gpu, .subject = id};
      by_id[id].figures.take(subject);
    }
    const auto* share = subject.subject.as<GpuProcessInfo>();
    if (share == nullptr || !by_id.contains(share->gpu)) continue;
    if (const auto pid = pid_of(rollup, share->process)) {
      by_id[share->gpu].processes.emplace_back(GpuSummary::Process{*pid, id}).figures.take(subject);
    }
  }
  std::vector<GpuSummary> gpus;
  gpus.reserve(by_id.size());
  for (auto& [id, gpu] : by_id) gpus.push_back(std::move(gpu));
  std::ranges::stable_sort(
      gpus, {}, [](const GpuSummary& gpu) { return std::tie(gpu.info.index, gpu.info.mig_index); });
  return gpus;
}

std::string label_of(const GpuInfo& gpu) {
  return gpu.mig_index ? format("GPU{}-MIG{}", gpu.index, *gpu.mig_index)
                       : format("GPU{}", gpu.index);
}

std::string_view name_of(Ownership ownership) {
  constexpr std::array kNames{"unknown", "exclusive", "shared"};
  const auto index = static_cast<std::size_t>(ownership);
  return kNames.at(index < kNames.size() ? index : 0);
}

}  // namespace rv
