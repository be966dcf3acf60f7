#include "analysis/pipeline/summary.hpp"

#include <algorithm>
#include <memory>
#include <ranges>
#include <set>

#include "analysis/findings/resolve/resolve.hpp"
#include "analysis/findings/wording/wording.hpp"
#include "analysis/pipeline/finding_table.hpp"
#include "analysis/pipeline/outliers.hpp"
#include "analysis/series/combine.hpp"
#include "analysis/summary/missing_parts.hpp"
#include "analysis/summary/shared_figures.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"

namespace rv {
namespace {

AttemptSummary read_attempt(const Run& run) {
  AttemptBuilder builder;
  make_in_parallel(
      run.recordings.size(), [&](std::size_t at) { return read_outline(run.recordings[at].path); },
      [&](std::size_t at, const Outline& one) { builder.add(one, run.recordings[at].clock_lead); });
  return builder.finish(run.attempt);
}

// All that can be worked out for one recording without the others.
struct JudgedRecording : AnalysedRecording {
  using AnalysedRecording::AnalysedRecording;
  findings::Diagnoses diagnoses = apply_rules(facts);
};

struct ReadRecording {
  ReadRecording(const Recording& recording, RunShape shape)
      : fold(shape), outline(read_recording(recording, fold)), judged({recording, outline, fold}) {}

  RecordingFold fold;
  Outline outline;
  JudgedRecording judged;
};

class SummaryBuilder {
 public:
  explicit SummaryBuilder(const Run& run) : run_(run) {
    summary_.directory = run.directory;
    summary_.runs_passed_over = run.runs_passed_over;
  }

  void add(JudgedRecording& part) {
    const Rollup& rollup = part.fold.total();
    const std::string& host = part.recording.host;
    attempt_.add(part.outline, part.recording.clock_lead);
    add_outline(part.recording, part.outline);
    summary_.tasks.push_back(part.task);
    if (!part.outline.writer_is_gone && wall_now() - part.outline.written_wall < kLongestSilence)
      growing_.push_back(summary_.tasks.size() - 1);
    const findings::RecordingFacts& facts = part.facts;
    job_.add(facts);
    add_memory_holders(facts, summary_.memory_holders);
    for (const auto& one : of_tasks_.emplace_back(std::move(part.diagnoses)))
      one->task = of_tasks_.size() - 1;
    std::ranges::copy(part.gpus, std::back_inserter(summary_.gpus));
    add_processes(part.recording, rollup, summary_.processes);
    add_budget(facts);
    add_steps(rollup, summary_.steps);
    add_phases(rollup, summary_.phases);
    for (const Event& event : part.fold.events()) {
      summary_.events.push_back({host, part.recording.elapsed(event.time), event});
    }
    stacks_.add(host, rollup, pids_in_budget(summary_.processes, part.recording.index));
    add_recorder(part.fold);
  }

  Summary finish() {
    summary_.attempt = attempt_.finish(run_.attempt);
    const std::vector<Attempt>& others = run_.other_attempts;
    summary_.attempts.resize(others.size());
    run_in_parallel(others.size(), [&](std::size_t at) {
      summary_.attempts[at] = read_attempt(open_run(others[at]));
    });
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
    summary_.time_budget = budget_.finish();
    summary_.stacks = stacks_.finish(summary_.time_budget.traits);
    job_.finish(summary_);
    add_ranks();
    add_findings();
    note_odd_figures(summary_.ranks);
    summary_.attempts.insert(
        std::ranges::upper_bound(summary_.attempts, run_.attempt, {}, &AttemptSummary::number),
        summary_.attempt);
    if (!run_.window_notice.empty()) add_notice(run_.window_notice);
    if (const std::string text = missing_tasks(summary_); !text.empty()) add_notice(text);
    return std::move(summary_);
  }

 private:
  void add_budget(const findings::RecordingFacts& facts) {
    findings::StackTimes stacks;
    std::set<std::optional<int>> ranks;
    std::set<SubjectId> trainers;
    for (const findings::ProcessFacts* trainer : facts.main_processes()) {
      findings::add_to(stacks, trainer->main_thread);
      ranks.insert(trainer->rank);
      trainers.insert(trainer->id());
    }
    budget_.add(facts.table(), facts.classifier(), stacks, static_cast<int>(ranks.size()));
    for (ProcessSummary& process : std::views::reverse(summary_.processes)) {
      if (process.recording != facts.recording.index) break;
      process.is_in_budget = trainers.contains(process.subject);
    }
  }

  void add_ranks() {
    for (const findings::RankFacts& one : job_.ranks()) {
      summary_.ranks.push_back(
          {one.rank, job_.host_of(one), one.process.pid, one.task, one.process.exit});
      const findings::RankBudget& budget = one.budget;
      if (budget.whole > 0)
        summary_.ranks.back().waiting_percent =
            100 * budget.waiting * budget.working.time / budget.whole;
    }
    add_rank_figures(summary_);
  }

  void add_findings() {
    if (summary_.duration_seconds <= 0) return;
    for (const auto& found : resolve(job_, std::move(of_tasks_), apply_rules(job_))) {
      if (std::ranges::count(run_.ignored_findings, found->kind->id) != 0) continue;
      summary_.findings.push_back(in_words(*found, summary_.hosts.size() > 1));
      note_finding(*found, summary_.ranks);
    }
  }

  void add_outline(const Recording& recording, const Outline& outline) {
    if (summary_.command.empty()) summary_.command = outline.header.command;
    summary_.labels.update(outline.labels);
    summary_.attached |= outline.header.attached;
    if (outline.ending) summary_.ending = outline.ending->reason;
    for (const Gap& gap : outline.gaps) {
      if (gap.begin < recording.window.end && gap.end > recording.window.begin)
        summary_.gaps.push_back(gap);
    }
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
    const Nanos end = recording.covered(outline).end;
    summary_.start_seconds = recording.elapsed(begin);
    summary_.duration_seconds = std::max(summary_.duration_seconds, to_seconds(end - begin));
    summary_.last_sample_wall = std::max(summary_.last_sample_wall.value_or(0),
                                         outline.clock.to_wall(end) - recording.clock_lead);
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
  BudgetBuilder budget_;
  AttemptBuilder attempt_;
  findings::JobFacts job_;
  std::vector<findings::Diagnoses> of_tasks_;
  std::vector<std::size_t> growing_;  // The tasks whose files were written to lately.
};

}  // namespace

AnalysedRecording::AnalysedRecording(const FoldedRecording& folded)
    : FoldedRecording(folded),
      task(summarize_task(recording, outline, fold.total(), fold.once_running())),
      gpus(summarize_gpus(recording, fold.total())),
      facts(with(task.figures, gpus)) {}

Summary summarize(const Run& run) {
  SummaryBuilder builder(run);
  for_each_recording(
      run, [&](const Recording& one) { return std::make_unique<ReadRecording>(one, run.shape()); },
      [&](const Recording& /*one*/, const auto& read) { builder.add(read->judged); });
  Summary summary = builder.finish();
  if (summary.start_seconds > summary.attempt.duration_seconds) {
    throw Error(format("--since {} is past the end of the recording, which covers {}",
                       show_seconds(summary.start_seconds),
                       show_seconds(summary.attempt.duration_seconds)));
  }
  return summary;
}

Summary summarize(const Run& run, const std::vector<FoldedRecording>& parts) {
  SummaryBuilder builder(run);
  make_in_parallel(
      parts.size(), [&](std::size_t at) { return std::make_unique<JudgedRecording>(parts[at]); },
      [&](std::size_t /*at*/, const auto& judged) { builder.add(*judged); });
  return builder.finish();
}

}  // namespace rv
