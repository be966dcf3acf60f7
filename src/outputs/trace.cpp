#include "outputs/trace.hpp"

#include <algorithm>
#include <set>

#include "analysis/shared_figures.hpp"
#include "analysis/subject_fold.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/warn.hpp"
#include "outputs/json_text.hpp"
#include "outputs/stack_labels.hpp"
#include "outputs/trace_writer.hpp"

namespace rv {
namespace {

// The kernel's own ids are below this. Higher ones stand for the job as a whole, and for processes
// and threads whose id another has already taken, as happens across hosts.
constexpr int kFirstSpareId = 1 << 22;

class TrackIds {
 public:
  int spare() { return next_spare_++; }
  int claim(int id) { return id > 0 && taken_.insert(id).second ? id : spare(); }

 private:
  std::set<int> taken_;
  int next_spare_ = kFirstSpareId;
};

// What must be known before a recording is replayed, since roles show only later in it.
struct Cast {
  std::map<SubjectId, ThreadIdentity> threads;
  std::map<SubjectId, ThreadIdentity> processes;
  std::set<SubjectId> phase_sets;
};

bool is_drawn(const MetricInfo* info, Scope scope) {
  if (info == nullptr || info->kind != MetricKind::Gauge) return false;
  return scope != Scope::Process || info->metric == Metric::CpuCores ||
         info->metric == Metric::MemoryBytes;
}

// Such a reading is a mean over the time before it, where any other holds from its moment on.
bool looks_back(const MetricInfo& info) {
  return info.unit == Unit::Cores || info.unit == Unit::BytesPerSecond ||
         info.unit == Unit::Percent;
}

// A counter's name begins with its group's, so "host_cpus" need not say "host" again.
std::string_view short_name(const MetricInfo& info, Scope scope) {
  const std::string prefix = format("{}_", name_of(scope));
  return info.name.substr(info.name.starts_with(prefix) ? prefix.size() : 0);
}

// How one recording stands to the others.
struct Company {
  bool has_several_hosts = false;
  bool has_shared_host = false;
  Repeats repeats;
};

class TaskTrace : public RecordingSink {
 public:
  TaskTrace(const Recording& recording, const Cast& cast, const StackSelection& selection,
            const Company& company, TrackIds& ids, TraceWriter& writer)
      : recording_(recording),
        cast_(cast),
        selection_(selection),
        company_(company),
        ids_(ids),
        writer_(writer),
        job_pid_(ids.spare()) {
    const std::string what =
        company.has_shared_host ? format("Task {}", recording.task.value_or(0)) : "The job";
    writer_.name_process(job_pid_, format("{} on {}", what, recording.host));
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
      if (company_.repeats.has({recording_.index, sample.subject}, metric)) continue;
      counters.last.set_stored(metric, stored);
      (looks_back(*info) ? means : levels)
          .push_back(
              format(R"("{}":{})", short_name(*info, counters.scope), *counters.last.get(metric)));
    }
    // A process is sampled only when it has changed, so its samples have no span.
    const Nanos from = counters.scope == Scope::Process
                           ? std::min(last_tick_.value_or(kForever), sample.time)
                           : sample.time - sample.span;
    if (sample.subject == kJobSubject) last_tick_ = sample.time;
    count(counters, from, means);
    count(counters, sample.time, levels);
    counters.sampled = sample.time;
  }

  void stacks(const StackRound& round) override {
    // A round stands for the time before it. Chunks that are missing leave a gap.
    const Nanos from = std::max(round.time - round.span, last_round_);
    if (round.lists_all) {
      const bool follows_on = from - last_round_ < kMillisecond;
      for (auto& [id, thread] : threads_) {
        const bool is_listed = std::ranges::count(round.changed, id, &ThreadState::thread) > 0;
        if (!follows_on || !is_listed) unwind(thread, 0, last_round_);
      }
    }
    for (const ThreadState& state : round.changed) {
      const auto thread = threads_.find(state.thread);
      if (thread == threads_.end()) continue;
      move(thread->second, *round.table,
           selection_.takes(state, cast_.phase_sets) ? state.stack : kEmptyStack, from);
    }
    last_round_ = std::max(round.time, from);
  }

  void event(const Event& event) override {
    if (event.time < recording_.window.begin || event.time > recording_.window.end) return;
    if (company_.repeats.has({recording_.index, event.subject})) return;
    writer_.mark(job_pid_, event.time - recording_.origin, event.text);
  }

  void rollup(const Rollup& /*rollup*/) override { lacks_detail_ = true; }

  void finish() {
    for (auto& [id, thread] : threads_) unwind(thread, 0, last_round_);
    if (lacks_detail_) {
      warn(format("Part of the run on {} was cut down to its totals, and is not in the trace.",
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
    // Copies, since each chunk of a recording has a table of its own.
    std::vector<Function> open;
  };

  // Empty unless the subject is a selected process.
  std::optional<int> pid_of(SubjectId subject) {
    const auto process = cast_.processes.find(subject);
    if (process == cast_.processes.end() || !selection_.takes_process(process->second))
      return std::nullopt;
    const auto [entry, is_new] = pids_.try_emplace(subject);
    if (is_new) {
      entry->second = ids_.claim(process->second.pid);
      writer_.name_process(entry->second,
                           entry->second == process->second.pid && !company_.has_several_hosts
                               ? kind_of_process(process->second)
                               : process_label(process->second, company_.has_several_hosts));
    }
    return entry->second;
  }

  void describe_thread(const Subject& subject, const ThreadInfo& info) {
    if (subject.ended) {
      if (auto thread = threads_.extract(subject.id)) unwind(thread.mapped(), 0, last_round_);
      return;
    }
    const auto identity = cast_.threads.find(subject.id);
    if (threads_.contains(subject.id) || identity == cast_.threads.end() ||
        !selection_.takes(identity->second)) {
      return;
    }
    const auto pid = pid_of(info.process);
    if (!pid) return;
    const TraceWriter::Track track{*pid, identity->second.is_main() ? *pid : ids_.claim(info.tid)};
    writer_.name_thread(track, thread_label(identity->second));
    threads_[subject.id] = {track};
  }

  void count(const Counters& counters, Nanos time, const std::vector<std::string>& values) {
    if (values.empty()) return;
    writer_.count(counters.pid, std::max(time, recording_.window.begin) - recording_.origin,
                  counters.group, join(values, ","));
  }

  // A counter is drawn until its next value, and a process that has ended uses nothing.
  void end_counters(const Subject& subject) {
    const auto ended = counters_.extract(subject.id);
    if (!ended || subject.scope() != Scope::Process) return;
    std::vector<std::string> zeros;
    for (const auto [metric, stored] : ended.mapped().last)
      zeros.push_back(format(R"("{}":0)", find_metric(metric)->name));
    count(ended.mapped(), std::max(subject.ended.value_or(0), ended.mapped().sampled), zeros);
  }

  void move(Thread& thread, const StackTable& table, StackId stack, Nanos time) {
    const std::vector<Frame> frames = table.frames(stack);
    std::size_t kept = 0;
    while (kept < std::min(frames.size(), thread.open.size()) &&
           thread.open[kept] == table.function(frames[kept].function)) {
      ++kept;
    }
    unwind(thread, kept, time);
    for (std::size_t depth = kept; depth < frames.size(); ++depth) {
      const Function& function = thread.open.emplace_back(table.function(frames[depth].function));
      writer_.begin(
          thread.track, time - recording_.origin, function.name,
          format(R"("file":{},"line":{})", json::quoted(function.file), function.first_line));
    }
  }

  void unwind(Thread& thread, std::size_t depth, Nanos time) {
    for (; thread.open.size() > depth; thread.open.pop_back())
      writer_.end(thread.track, time - recording_.origin);
  }

  const Recording& recording_;
  const Cast& cast_;
  const StackSelection& selection_;
  const Company& company_;
  TrackIds& ids_;
  TraceWriter& writer_;
  int job_pid_;
  std::map<SubjectId, int> pids_;
  std::map<SubjectId, Counters> counters_;
  std::map<SubjectId, Thread> threads_;
  std::optional<Nanos> last_tick_;
  Nanos last_round_ = 0;
  bool lacks_detail_ = false;
};

}  // namespace

void write_trace(const Run& run, const StackSelection& selection, OutputFile& out) {
  std::vector<Cast> casts;
  std::vector<ThreadIdentity> all;
  std::vector<std::string> phases;
  for (const Recording& recording : run.recordings) {
    SubjectFold fold;
    read_recording(recording, fold);
    casts.push_back({identify_threads(recording.host, fold.total()),
                     identify_processes(recording.host, fold.total()),
                     selection.phase_sets(fold.total())});
    add_phase_names(fold.total(), phases);
    for (const auto& [id, thread] : casts.back().threads) all.push_back(thread);
    // A process that runs no Python still has counters.
    if (!selection.threads.empty()) continue;
    for (const auto& [id, process] : casts.back().processes) all.push_back(process);
  }
  if (!selection.takes_all_threads()) selection.require_match(all);
  selection.require_phase(phases);

  Company company{run.has_several_hosts(), run.has_shared_host()};
  if (company.has_shared_host) company.repeats = Repeats(summarize(run));
  TraceWriter writer(out);
  TrackIds ids;
  for (std::size_t i = 0; i < casts.size(); ++i) {
    TaskTrace trace(run.recordings[i], casts[i], selection, company, ids, writer);
    read_recording(run.recordings[i], trace);
    trace.finish();
  }
  writer.finish();
}

}  // namespace rv
