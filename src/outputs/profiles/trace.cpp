#include <algorithm>
#include <set>

#include "analysis/pipeline/summary.hpp"
#include "analysis/read/sinks.hpp"
#include "analysis/summary/shared_figures.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/warn.hpp"
#include "outputs/json/values.hpp"
#include "outputs/profiles/formats.hpp"
#include "outputs/profiles/trace_writer.hpp"
#include "outputs/text/labels.hpp"

namespace rv {
namespace {

// The kernel's pids are below this. Higher ids are for the job's own track, and for a process or
// thread whose id is already in use, as happens across hosts.
constexpr int kFirstSyntheticId = 1 << 22;

class TrackIds {
 public:
  int next_unused() { return next_unused_++; }
  int reserve(int id) { return id > 0 && taken_.insert(id).second ? id : next_unused(); }

 private:
  std::set<int> taken_;
  int next_unused_ = kFirstSyntheticId;
};

// A recording's subjects. They are read in a first pass, because a process's role may become clear
// only late in the recording.
struct Identities {
  std::map<SubjectId, ThreadIdentity> threads;
  std::map<SubjectId, ThreadIdentity> processes;
  std::set<SubjectId> phase_sets;
};

bool is_drawn(const MetricInfo* info, Scope scope) {
  if (info == nullptr || info->kind != MetricKind::Gauge) return false;
  return scope != Scope::Process || info->metric == Metric::CpuCores ||
         info->metric == Metric::MemoryBytes;
}

// Such a reading is a mean over the time before it. Any other applies from its own time on.
bool is_interval_mean(const MetricInfo& info) {
  return info.unit == Unit::Cores || info.unit == Unit::BytesPerSecond ||
         info.unit == Unit::Percent;
}

// A counter's name begins with its group's, so "host_cpus" need not say "host" again.
std::string_view short_name(const MetricInfo& info, Scope scope) {
  const std::string prefix = format("{}_", name_of(scope));
  return info.name.substr(info.name.starts_with(prefix) ? prefix.size() : 0);
}

// What the traces of a run's recordings have in common.
struct RunTrace {
  const StackSelection& selection;
  bool has_several_hosts = false;
  bool has_shared_host = false;
  Repeats repeats;
  TraceWriter writer;
  TrackIds ids;
};

class TaskTrace : public RecordingSink {
 public:
  TaskTrace(const Recording& recording, const Identities& identities, RunTrace& run)
      : recording_(recording), identities_(identities), run_(run), job_pid_(run.ids.next_unused()) {
    const std::string what =
        run.has_shared_host ? format("Task {}", recording.task.value_or(0)) : "The job";
    run_.writer.name_process(job_pid_, format("{} on {}", what, recording.host));
  }

  void describe(const Subject& subject) override {
    if (const auto* thread = subject.as<ThreadInfo>()) return describe_thread(subject, *thread);
    if (subject.ended) return end_counters(subject);
    if (counters_.contains(subject.id)) return;
    const auto add = [&](int pid, std::string group) {
      counters_[subject.id] = {pid, subject.scope(), std::move(group)};
    };
    if (subject.scope() == Scope::Job) add(job_pid_, "job");
    if (subject.scope() == Scope::Host) add(job_pid_, "host");
    if (const auto* gpu = subject.as<GpuInfo>(); gpu != nullptr && gpu->belongs_to_job)
      add(job_pid_, label_of(*gpu));
    if (const auto* cgroup = subject.as<CgroupInfo>()) add(job_pid_, "cgroup " + cgroup->path);
    if (const auto pid = pid_of(subject.id)) add(*pid, "process");
  }

  void sample(const Sample& sample) override {
    const auto found = counters_.find(sample.subject);
    if (found == counters_.end()) return;
    Counters& counters = found->second;
    std::vector<std::string> means;
    std::vector<std::string> levels;
    for (const auto [metric, stored] : sample.readings) {
      const MetricInfo* info = find_metric(metric);
      if (!is_drawn(info, counters.scope) || counters.last.get_stored(metric) == stored) continue;
      if (run_.repeats.has({recording_.index, sample.subject}, metric)) continue;
      counters.last.set_stored(metric, stored);
      const std::string_view name = short_name(*info, counters.scope);
      std::vector<std::string>& values = is_interval_mean(*info) ? means : levels;
      values.push_back(format(R"("{}":{})", name, *counters.last.get(metric)));
    }
    // A process is sampled only when it has changed, so its samples have no span.
    const Nanos from = counters.scope == Scope::Process
                           ? std::min(last_tick_.value_or(kForever), sample.time)
                           : sample.time - sample.span;
    if (sample.subject == kJobSubject) last_tick_ = sample.time;
    write_counters(counters, from, means);
    write_counters(counters, sample.time, levels);
    counters.sampled = sample.time;
  }

  void stacks(const StackRound& round) override {
    // A round covers the time before it. Missing chunks leave a gap.
    const Nanos from = std::max(round.time - round.span, last_round_);
    if (round.lists_all) {
      const bool is_contiguous = from - last_round_ < kMillisecond;
      for (auto& [id, thread] : threads_) {
        const bool is_listed = std::ranges::count(round.changed, id, &ThreadState::thread) > 0;
        if (!is_contiguous || !is_listed) end_slices(thread, 0, last_round_);
      }
    }
    for (const ThreadState& state : round.changed) {
      const auto thread = threads_.find(state.thread);
      if (thread == threads_.end()) continue;
      const bool is_selected = run_.selection.selects(state, identities_.phase_sets);
      enter_stack(thread->second, *round.table, is_selected ? state.stack : kEmptyStack, from);
    }
    last_round_ = std::max(round.time, from);
  }

  void event(const Event& event) override {
    if (event.kind == EventKind::Observation || event.time < recording_.window.begin ||
        event.time > recording_.window.end)
      return;
    if (run_.repeats.has({recording_.index, event.subject})) return;
    run_.writer.write(TraceWriter::Instant, {job_pid_}, event.time - recording_.origin, event.text);
  }

  void rollup(const Rollup& /*rollup*/) override { has_only_totals_ = true; }

  void finish() {
    for (auto& [id, thread] : threads_) end_slices(thread, 0, last_round_);
    if (has_only_totals_) {
      warn(format(
          "Part of the run on {} was reduced to statistics by --max-size, and is not in the trace.",
          recording_.host));
    }
  }

 private:
  struct Counters {
    int pid = 0;
    Scope scope = Scope::Job;
    std::string group;
    Readings last;
    Nanos sampled = 0;
  };

  struct Thread {
    TraceWriter::Track track;
    // The open slices. They are copies, since each chunk of a recording has its own table.
    std::vector<Function> open;
  };

  // Empty unless the subject is a selected process.
  std::optional<int> pid_of(SubjectId subject) {
    const auto process = identities_.processes.find(subject);
    if (process == identities_.processes.end() || !run_.selection.selects_process(process->second))
      return std::nullopt;
    if (const auto known = pids_.find(subject); known != pids_.end()) return known->second;
    const ThreadIdentity& identity = process->second;
    const int pid = pids_[subject] = run_.ids.reserve(identity.pid);
    run_.writer.name_process(pid, pid == identity.pid && !run_.has_several_hosts
                                      ? kind_of_process(identity)
                                      : process_label(identity, run_.has_several_hosts));
    return pid;
  }

  void describe_thread(const Subject& subject, const ThreadInfo& info) {
    if (subject.ended) {
      if (auto thread = threads_.extract(subject.id)) end_slices(thread.mapped(), 0, last_round_);
      return;
    }
    const auto identity = identities_.threads.find(subject.id);
    if (threads_.contains(subject.id) || identity == identities_.threads.end() ||
        !run_.selection.selects(identity->second)) {
      return;
    }
    const auto pid = pid_of(info.process);
    if (!pid) return;
    const TraceWriter::Track track{*pid,
                                   identity->second.is_main() ? *pid : run_.ids.reserve(info.tid)};
    run_.writer.name_thread(track, thread_label(identity->second));
    threads_[subject.id] = {track};
  }

  void write_counters(const Counters& counters, Nanos time,
                      const std::vector<std::string>& values) {
    if (values.empty()) return;
    const Nanos since_start = std::max(time, recording_.window.begin) - recording_.origin;
    run_.writer.write(TraceWriter::Counters, {counters.pid}, since_start, counters.group,
                      join(values, ","));
  }

  // Sets an ended process's counters to 0, since a viewer draws a counter until its next value.
  void end_counters(const Subject& subject) {
    const auto ended = counters_.extract(subject.id);
    if (!ended || subject.scope() != Scope::Process) return;
    std::vector<std::string> zeros;
    for (const auto [metric, stored] : ended.mapped().last)
      zeros.push_back(format(R"("{}":0)", find_metric(metric)->name));
    write_counters(ended.mapped(), std::max(subject.ended.value_or(0), ended.mapped().sampled),
                   zeros);
  }

  // Ends the slices that are not in `stack`, and begins those that are new.
  void enter_stack(Thread& thread, const StackTable& table, StackId stack, Nanos time) {
    const std::vector<Frame> frames = table.frames(stack);
    std::size_t kept = 0;
    while (kept < std::min(frames.size(), thread.open.size()) &&
           thread.open[kept] == table.function(frames[kept].function)) {
      ++kept;
    }
    end_slices(thread, kept, time);
    for (std::size_t depth = kept; depth < frames.size(); ++depth) {
      const Function& function = thread.open.emplace_back(table.function(frames[depth].function));
      run_.writer.write(
          TraceWriter::Begin, thread.track, time - recording_.origin, function.name,
          format(R"("file":{},"line":{})", json::one_line(function.file), function.first_line));
    }
  }

  void end_slices(Thread& thread, std::size_t depth, Nanos time) {
    for (; thread.open.size() > depth; thread.open.pop_back())
      run_.writer.write(TraceWriter::End, thread.track, time - recording_.origin);
  }

  const Recording& recording_;
  const Identities& identities_;
  RunTrace& run_;
  int job_pid_;
  std::map<SubjectId, int> pids_;
  std::map<SubjectId, Counters> counters_;
  std::map<SubjectId, Thread> threads_;
  std::optional<Nanos> last_tick_;
  Nanos last_round_ = 0;
  bool has_only_totals_ = false;
};

}  // namespace

void write_trace(const Run& run, const StackSelection& selection, OutputFile& out) {
  std::vector<Identities> identities;
  std::vector<ThreadIdentity> all;
  std::vector<std::string> phases;
  for (const Recording& recording : run.recordings) {
    SubjectFold fold;
    read_recording(recording, fold);
    identities.push_back({identify_threads(recording.host, fold.total()),
                          identify_processes(recording.host, fold.total()),
                          selection.phase_sets(fold.total())});
    add_phase_names(fold.total(), phases);
    for (const auto& [id, thread] : identities.back().threads) all.push_back(thread);
    // A process that runs no Python still has counters.
    if (!selection.threads.empty()) continue;
    for (const auto& [id, process] : identities.back().processes) all.push_back(process);
  }
  if (!selection.selects_all_threads()) selection.require_match(all);
  selection.require_phase(phases);

  RunTrace whole{selection, run.has_several_hosts(), run.has_shared_host(),
                 run.has_shared_host() ? Repeats(summarize(run)) : Repeats(), TraceWriter(out)};
  for (std::size_t i = 0; i < identities.size(); ++i) {
    TaskTrace trace(run.recordings[i], identities[i], whole);
    read_recording(run.recordings[i], trace);
    trace.finish();
  }
  whole.writer.finish();
}

}  // namespace rv
