#include "analysis/summary.hpp"

#include <algorithm>
#include <array>
#include <future>
#include <tuple>

#include "analysis/binding_cgroup.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/shared_figures.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"

namespace rv {
namespace {

// Gathers the outlines of an attempt's recordings.
class AttemptBuilder {
 public:
  void add(const Outline& outline, Nanos clock_lead) {
    attempt_.status = std::max(is_empty_ ? RunStatus::Finished : attempt_.status, outline.status());
    is_empty_ = false;
    const Nanos began = outline.header.began_wall - clock_lead;
    // The wall clock may have been stepped since, so only the monotonic one gives a length.
    const Nanos ended = began + outline.last_time - outline.header.began;
    if (outline.ending) {
      const std::pair order{!outline.ending->exit.has_failed(), ended};
      if (order < exit_order_) attempt_.exit = outline.ending->exit;
      exit_order_ = std::min(exit_order_, order);
    }
    if (outline.header.began_wall == 0) return;
    attempt_.started_wall = std::min(attempt_.started_wall.value_or(kForever), began);
    ended_wall_ = std::max(ended_wall_, ended);
    attempt_.duration_seconds = to_seconds(ended_wall_ - *attempt_.started_wall);
  }

  AttemptSummary finish(int number) const {
    AttemptSummary attempt = attempt_;
    attempt.number = number;
    // That some tasks have succeeded says nothing of the job.
    if (attempt.status != RunStatus::Finished && !attempt.exit.has_failed()) attempt.exit = {};
    return attempt;
  }

 private:
  AttemptSummary attempt_;
  Nanos ended_wall_ = 0;
  std::pair<bool, Nanos> exit_order_{true, kForever};  // The first task to fail speaks for all.
  bool is_empty_ = true;
};

AttemptSummary summarize_attempt(const Attempt& attempt) {
  AttemptBuilder builder;
  for (const Recording& recording : open_run(attempt).recordings) {
    builder.add(read_outline(recording.path), recording.clock_lead);
  }
  return builder.finish(attempt.number);
}

std::optional<int> pid_of(const Rollup& rollup, SubjectId id) {
  const SubjectRollup* found = rollup.find(id);
  const ProcessInfo* process = found == nullptr ? nullptr : found->subject.as<ProcessInfo>();
  return process == nullptr ? std::nullopt : std::optional(process->pid);
}

TaskSummary summarize_task(const FoldedRecording& part) {
  const Rollup& rollup = part.fold.total();
  const WriterIdentity& writer = part.outline.header.writer;
  TaskSummary task{.host = part.recording.host,
                   .status = part.outline.status(),
                   .exit = part.outline.ending ? part.outline.ending->exit : Exit{},
                   .start_seconds = part.recording.elapsed(part.outline.header.began),
                   .end_seconds = part.recording.elapsed(part.outline.last_time),
                   .machine = writer.boot_id.empty() ? part.recording.host : writer.boot_id,
                   .cpus = part.outline.header.cpus};
  Figures& figures = task.figures;
  for (const SubjectId id : {kJobSubject, kHostSubject}) {
    if (const SubjectRollup* subject = rollup.find(id)) figures.take(*subject);
  }
  if (const SubjectRollup* job = rollup.find(kJobSubject)) figures.take_brief_rates(*job);
  for (const MetricInfo& info : catalogue()) {
    if (!info.describes(Scope::Cgroup)) continue;
    if (const auto* cgroup = binding_cgroup(rollup, info.metric)) {
      figures.take(*cgroup, info.metric);
      task.cgroups[info.metric] = cgroup->subject.id;
      // Each container calls its own cgroup "/".
      task.cgroup_names[info.metric] =
          writer.pid_namespace + cgroup->subject.as<CgroupInfo>()->path;
    }
  }
  return task;
}

struct ReadRecording {
  RecordingFold fold;
  Outline outline;
};

class SummaryBuilder {
 public:
  explicit SummaryBuilder(const Run& run) : run_(run) { summary_.directory = run.directory; }

  void add(const FoldedRecording& part) {
    const Rollup& rollup = part.fold.total();
    const std::string& host = part.recording.host;
    attempt_.add(part.outline, part.recording.clock_lead);
    add_outline(part.recording, part.outline);
    const TaskSummary& task = summary_.tasks.emplace_back(summarize_task(part));
    if (!part.outline.writer_is_gone && wall_now() - part.outline.written_wall < kLongestSilence)
      growing_.push_back(summary_.tasks.size() - 1);
    std::vector<GpuSummary> gpus = summarize_gpus(part.recording, rollup);
    const findings::Case run(part, task.figures, gpus);
    job_.add(run, findings::find_all(run));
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
    for (const Attempt& other : run_.other_attempts)
      summary_.attempts.push_back(summarize_attempt(other));
    // Beside tasks that run, one whose files still grow only has a slow clock.
    if (summary_.attempt.status == RunStatus::Running) {
      for (const std::size_t task : growing_) summary_.tasks[task].status = RunStatus::Running;
    }
    summary_.expected_tasks = run_.expected_tasks;
    summary_.hosts = summarize_hosts(summary_.tasks);
    summary_.figures = figures_of_job(summary_.tasks);
    summary_.gpus = merge_gpus(std::move(summary_.gpus));
    if (summary_.steps.count > 0) summary_.figures.totals[Metric::Steps] = summary_.steps.count;
    for (const GpuSummary& gpu : summary_.gpus) {
      const auto energy = gpu.figures.total(Metric::GpuEnergy);
      if (!energy || gpu.info.ownership == Ownership::Shared) continue;
      summary_.gpu_energy_joules = summary_.gpu_energy_joules.value_or(0) + *energy;
    }
    std::ranges::stable_sort(summary_.events, {}, &EventSummary::seconds);
    summary_.stacks = stacks_.finish();
    job_.close(summary_);
    summary_.findings = findings::find_all(job_);
    findings::arrange(summary_.findings, run_.ignored_findings);
    summary_.ranks = summarize_ranks(job_, summary_);
    summary_.attempts.insert(
        std::ranges::upper_bound(summary_.attempts, run_.attempt, {}, &AttemptSummary::number),
        summary_.attempt);
    if (std::ssize(summary_.tasks) < run_.expected_tasks) {
      add_notice(format(
          "Only {} of the job's {} tasks {} recorded here. If the others wrote to other disks, "
          "copy their files into this directory.",
          summary_.tasks.size(), run_.expected_tasks, summary_.tasks.size() == 1 ? "is" : "are"));
    }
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
    if (recording.clock_lead != 0) {
      add_notice(
          format("The clock of {} seems to be {} {}, so its times are counted from its own start.",
                 recording.host, show_seconds(to_seconds(std::abs(recording.clock_lead))),
                 recording.clock_lead > 0 ? "ahead" : "behind"));
    }
    const Nanos begin = std::max(recording.window.begin, recording.origin);
    const Nanos end = std::min(recording.window.end, outline.last_time);
    summary_.start_seconds = recording.elapsed(begin);
    summary_.duration_seconds = std::max(summary_.duration_seconds, to_seconds(end - begin));
    summary_.last_sample_wall = std::max(summary_.last_sample_wall.value_or(0),
                                         outline.clock.to_wall(end) - recording.clock_lead);
  }

  void add_processes(const Recording& recording, const Rollup& rollup) {
    const auto roles = find_roles(rollup);
    const auto ranks = find_ranks(rollup);
    for (const auto& [id, subject] : rollup.subjects) {
      const auto* info = subject.subject.as<ProcessInfo>();
      if (info == nullptr) continue;
      ProcessSummary process{.host = recording.host,
                             .info = *info,
                             .parent_pid = pid_of(rollup, info->parent),
                             .start_seconds = recording.elapsed(subject.subject.began),
                             .subject = id,
                             .recording = recording.index};
      process.info.rank = ranks.contains(id) ? std::optional(ranks.at(id)) : std::nullopt;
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
  findings::JobCase job_;
  std::vector<std::size_t> growing_;
};

}  // namespace

Summary summarize(const Run& run) {
  SummaryBuilder builder(run);
  // Many are read two at a time. More would take too much of a login node.
  constexpr std::size_t kMostReadSingly = 8;
  const std::size_t count = run.recordings.size();
  const auto policy =
      count > kMostReadSingly ? std::launch::async | std::launch::deferred : std::launch::deferred;
  const auto read = [&](std::size_t index) {
    ReadRecording one{RecordingFold(RecordingFold::Keep::NotableProcesses, count)};
    one.outline = read_recording(run.recordings[index], one.fold);
    return one;
  };
  const auto add = [&](std::size_t index, const ReadRecording& one) {
    builder.add({run.recordings[index], one.outline, one.fold});
  };
  for (std::size_t index = 0; index < count; index += 2) {
    std::future<ReadRecording> next;
    if (index + 1 < count) next = std::async(policy, read, index + 1);
    add(index, read(index));
    if (next.valid()) add(index + 1, next.get());
  }
  Summary summary = builder.finish();
  if (summary.start_seconds > summary.attempt.duration_seconds) {
    throw Error(format("--since {} is past the end of the recording, which covers {}",
                       show_seconds(summary.start_seconds),
                       show_seconds(summary.attempt.duration_seconds)));
  }
  return summary;
}

Summary summarize(const Run& run, const FoldedRecording& only) {
  return summarize(run, std::vector{only});
}

Summary summarize(const Run& run, const std::vector<FoldedRecording>& parts) {
  SummaryBuilder builder(run);
  for (const FoldedRecording& part : parts) builder.add(part);
  return builder.finish();
}

std::vector<GpuSummary> summarize_gpus(const Recording& recording, const Rollup& rollup) {
  std::map<SubjectId, GpuSummary> by_id;
  for (const auto& [id, subject] : rollup.subjects) {
    if (const auto* gpu = subject.subject.as<GpuInfo>(); gpu != nullptr && gpu->belongs_to_job) {
      by_id[id] = {
          .host = recording.host, .info = *gpu, .subject = id, .recording = recording.index};
      by_id[id].figures.take(subject);
    }
    const auto* share = subject.subject.as<GpuProcessInfo>();
    if (share == nullptr || !by_id.contains(share->gpu)) continue;
    if (const auto pid = pid_of(rollup, share->process)) {
      by_id[share->gpu]
          .processes.emplace_back(GpuSummary::Process{*pid, id, {}, recording.index})
          .figures.take(subject);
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
