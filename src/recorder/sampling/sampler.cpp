#include "recorder/sampling/sampler.hpp"

#include <unistd.h>

#include <algorithm>

#include "channel/messages.hpp"
#include "model/format.hpp"
#include "model/observations/observation.hpp"
#include "os/clock.hpp"

namespace rv {
namespace {

// Whether a process is a watcher that the job started. It may appear in the job's process tree, but
// is not part of the job.
bool is_watcher(int pid) {
  const std::string name = channel::kWatcherName;
  // Before its exec, a watcher has the job's command line, and only its name differs.
  return read_file(format("/proc/{}/comm", pid)) == name + '\n' ||
         read_file(format("/proc/{}/cmdline", pid)).value_or("").starts_with(name + '\0');
}

}  // namespace

GpuProbeWithIds::GpuProbeWithIds(const RunHeader& header, const RecorderOptions& options)
    : probe({.selection = options.gpus,
             .interval = options.interval,
             .reader_command = {"/proc/self/exe", "gpu-reader"},
             .environment = header.environment,
             .shared_variables = header.launch.shared_variables},
            ids) {}

Sampler::Sampler(const Target& target, const RunHeader& header, const RecorderOptions& options,
                 RecordSink& sink)
    : target_(target),
      gpus_with_ids_(target.gpus ? target.gpus
                                 : std::make_shared<GpuProbeWithIds>(header, options)),
      marks_(ids_, sink, options.stores_no_messages()),
      job_({.root = target.root,
            .is_wrapped = target.is_wrapped,
            .hides_arguments = options.hides_arguments,
            .is_ours = [this](int pid) { return is_ours(pid); }},
           header.began, ids_),
      cgroups_("", ids_),
      host_(""),
      header_(header),
      options_(options) {
  const StackOptions stacks{
      .rate_hz = options.stack_rate,
      .is_worker = [this](SubjectId process) { return marks_.workers().is_worker(process); },
      .marks_phases = [this](int tid) { return marks_.thread_phases().has_had_phase(tid); }};
  if (options.stack_rate != 0) stacks_.emplace(stacks, ids_);
  sink.describe({.id = kJobSubject, .began = header.began, .info = JobInfo{}});
  sink.describe({.id = kHostSubject, .began = header.began, .info = HostInfo{}});
  sink.describe({.id = kRecorderSubject, .began = header.began, .info = RecorderInfo{}});
  sample_own_cost(header.began);
  const auto written = [this] { return job_.tree().total().syscall_written_bytes; };
  for (const auto observe :
       {observe_errors, observe_hooks, observe_waits, observe_makers, observe_volumes,
        observe_allocations, observe_git, observe_versions, observe_run_ids}) {
    if (auto observer =
            observe({header_, options_, ids_, sink_, written, stacks_ ? &*stacks_ : nullptr}))
      observers_.push_back(std::move(observer));
  }
  sink.event(observed(header.began, kJobSubject, options.labels));
  for (const std::string& text : options.notices) sink.notice(header.began, text);
  if (!target.is_wrapped && !target.is_own_watch) {
    sink.notice(
        header.began,
        "Attached to a running job, so the figures start then, though a peak RSS may be older. A "
        "process that had already left the job's tree, such as a daemon, is missed.");
  }
}

bool Sampler::is_ours(int pid) const {
  return pid == getpid() || gpus_.owns(pid) || std::ranges::count(target_.helpers(), pid) != 0 ||
         is_watcher(pid) ||
         std::ranges::any_of(observers_, [&](const auto& one) { return one->owns(pid); });
}

void Sampler::note_exit(const ExitReport& report, Nanos now) {
  if (gpus_.owns(report.pid)) return gpus_.reap(report.pid);
  for (const auto& observer : observers_) {
    if (observer->owns(report.pid)) return observer->reap(report.pid);
  }
  tree().apply_exit_report(report, now);
}

void Sampler::sample(Nanos now, Depth depth) {
  const bool everything = depth != Depth::Usual;
  const bool is_last = depth == Depth::Closing || depth == Depth::JobEnded;
  const auto processes = job_.read(now, everything, is_last, sink_);
  sample_surroundings(now, everything);
  marks_.read(now, everything, processes, gpus_.devices());
  steps_.sample(now, job_.tree(), everything, is_last);
  if (is_last) {
    gpus_.finish(now, processes, depth == Depth::JobEnded, sink_);
  } else {
    gpus_.sample(now, processes, sink_);
  }
  for (const auto& process : job_.tree().processes()) {
    if (!process->has_ended()) continue;
    for (const auto& observer : observers_)
      observer->note_ended(now, process->pid(), process->subject());
  }
  if (stacks_) stacks_->follow(now, processes, sink_);
  // Observers look for what the job does, so they can wait while it does next to nothing.
  const Nanos longest_wait = std::clamp(options_.hang_after / 32, 250 * kMillisecond, kSecond);
  if (everything || !job_.tree().is_at_rest() || is_due_again(now, observed_, longest_wait)) {
    observed_ = now;
    for (const auto& observer : observers_) observer->follow(now, processes, is_last);
  }
  ++samples_;
  if (everything || is_due_again(now, own_cost_sampled_, kSecond)) sample_own_cost(now);
  // The job's sample comes last, so that a reader can take it as the end of a row.
  job_.report({cgroups_.memory_limit_bytes(), cgroups_.cpu_quota_cores(), cgroups_.task_limit()},
              depth == Depth::JobEnded, sink_);
}

// The host and the cgroups are read less often around a job that has gone to sleep. Their rates
// come from counters, and lose nothing. Readers take over 5 s between two samples for a gap.
void Sampler::sample_surroundings(Nanos now, bool everything) {
  constexpr Nanos kLongSleep = 10 * kSecond;
  constexpr Nanos kPeriodInSleep = 4 * kSecond;
  const bool may_wait = job_.time_asleep() >= kLongSleep && options_.interval <= kSecond &&
                        !near_memory_limit() && !host_.is_dev_shm_filling();
  if (!everything && may_wait && !is_due_again(now, surroundings_sampled_, kPeriodInSleep)) return;
  surroundings_sampled_ = now;
  cgroups_.sample(now, job_.largest_pid(), sink_, everything);
  job_.memory().follow_cgroup(cgroups_.own_memory_folder());
  host_.sample(now, job_.largest_pid(), sink_, everything);
}

void Sampler::sample_own_cost(Nanos now) {
  // The first sample has a cost of zero, which is the baseline for the others.
  if (own_cost_sampled_ != 0) {
    Nanos cost = process_cpu_time(getpid()).value_or(0) + gpus_.helper_cpu_time();
    for (const int pid : target_.helpers()) cost += process_cpu_time(pid).value_or(0);
    own_cost_ = std::max(own_cost_, cost);
  }
  own_cost_sampled_ = now;
  Sample sample{.subject = kRecorderSubject, .time = now};
  sample.readings.set(Metric::RecorderCpuTime, to_seconds(own_cost_));
  sample.readings.set(Metric::RecorderSamples, samples_);
  sample.readings.set(Metric::RecorderMissedSamples, missed_);
  sink_.sample(sample);
}

}  // namespace rv
