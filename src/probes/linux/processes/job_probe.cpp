#include "probes/linux/processes/job_probe.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "os/clock.hpp"
#include "probes/linux/cgroup/cgroup_reader.hpp"

namespace rv {
namespace {

using enum Metric;

template <class Value>
void add_to(std::optional<Value>& sum, std::optional<Value> value) {
  if (value) sum = sum.value_or(0) + *value;
}

}  // namespace

JobProbe::JobProbe(const TreeOptions& options, Nanos began, SubjectIds& ids)
    : is_wrapped_(options.is_wrapped),
      tree_(options, ids),
      largest_pid_(options.root),
      now_(began),
      latest_{.subject = kJobSubject, .time = began} {}

std::span<const JobProcess> JobProbe::read(Nanos now, bool everything, bool is_last,
                                           RecordSink& sink) {
  now_ = now;
  tree_.refresh(now, everything, sink);
  count_due_mappings(now);
  living_.clear();
  memory_counters_.clear();
  std::pair<std::int64_t, int> largest{0, largest_pid_};
  for (const auto& process : tree_.processes()) {
    if (process->has_ended()) continue;
    const ProcessStat& stat = process->stat();
    living_.push_back(
        {process->subject(), process->pid(), process->cpu_time(), stat.threads, process->execs(),
         process->descriptors().value_or(0), process->mappings().count().value_or(0),
         process->usage().syscall_written_bytes, stat.minor_faults, process->is_fork()});
    const auto& memory = process->memory();
    if (!memory) continue;
    memory_counters_.push_back({.subject = process->subject(),
                                .parent = process->info().parent,
                                .pid = process->pid(),
                                .start_stack = stat.start_stack,
                                .execs = process->execs(),
                                .resident = {{memory->anonymous, memory->shared, memory->file}},
                                .minor_faults = stat.minor_faults,
                                .peak_rss = memory->peak_rss});
    // The current choice gets a 25% bonus, so that the choice does not alternate between equal
    // workers.
    const std::int64_t size = memory->rss * (process->pid() == largest_pid_ ? 5 : 4);
    largest = std::max(largest, {size, process->pid()});
  }
  largest_pid_ = largest.second;
  if (living_.size() < tree_.processes().size()) last_awake_ = now;
  if (living_.size() > 1 && (everything || own_fault_readings_.due(now, kSecond))) {
    own_fault_readings_.mark(now);
    if (rusage own{}; getrusage(RUSAGE_SELF, &own) == 0) memory_.follow_own_faults(own.ru_minflt);
  }
  estimate_ = &memory_.update(now, memory_counters_, sink, is_last);
  return living_;
}

// Counts those of one process at most: an urgent one, or else the one that has waited longest.
void JobProbe::count_due_mappings(Nanos now) {
  using enum MappingCount::Need;
  constexpr int kRestPerRoutineWork = 5000;
  constexpr int kRestPerUrgentWork = 100;
  constexpr Nanos kMostSaved = 60 * kSecond;
  TrackedProcess* chosen = nullptr;
  std::pair<MappingCount::Need, Nanos> best{None, kForever};
  for (const auto& process : tree_.processes()) {
    // A process that waits for a disk may hold the lock that counting needs.
    if (!process->memory() || !process->has_run() || process->stat().state == 'D') continue;
    MappingCount& mappings = process->mappings();
    const std::pair claim{mappings.need(now, process->memory()->address_space),
                          now - mappings.counted()};
    if (claim <= best) continue;
    best = claim;
    chosen = process.get();
  }
  const bool is_urgent = best.first == Urgent;
  Nanos& paid_until = is_urgent ? urgent_mappings_paid_until_ : mappings_paid_until_;
  if (chosen == nullptr || now < paid_until) return;
  const Nanos began = thread_cpu_time();
  const auto count = count_mappings(chosen->pid());
  const Nanos cost = thread_cpu_time() - began;
  chosen->mappings().note(now, count, cost, kernel_limits_.mappings);
  paid_until = std::max(paid_until, now - kMostSaved) +
               cost * (is_urgent ? kRestPerUrgentWork : kRestPerRoutineWork);
}

const Sample& JobProbe::report(const JobLimits& limits, bool job_has_ended, RecordSink& sink) {
  std::size_t sized = 0;
  cpu_set_t allowed{};
  wait_time_.reset();
  ProcessLimits shared = kernel_limits_;
  shared.threads = tighter(shared.threads, limits.tasks);
  for (const auto& process : tree_.processes()) {
    std::optional<std::int64_t> share;
    if (sized < memory_counters_.size() && memory_counters_[sized].subject == process->subject()) {
      share = estimate_->process_bytes.at(sized++);
    }
    process->report(now_, share, shared, sink);
    add_to(wait_time_, process->threads().wait_time());
    has_io_ |= process->has_io();
    CPU_OR(&allowed, &allowed, &process->threads().allowed_cpus());
    if (process->is_io_denied()) {
      sink.notice(now_,
                  "The storage I/O of some processes cannot be read, because they run as "
                  "another user or with raised privileges.");
    }
  }
  if (CPU_COUNT(&allowed) > 0) allowed_cpus_ = CPU_COUNT(&allowed);
  if (wait_time_) *wait_time_ += wait_time_of_gone_;

  if (!has_reported_ && is_wrapped_) {
    set_counters(latest_.readings, latest_.time, {},
                 wait_time_ ? std::optional<Nanos>(0) : std::nullopt);
    sink.sample(latest_);
  }
  latest_.span = std::exchange(has_reported_, true) ? now_ - latest_.time : 0;
  latest_.time = now_;
  latest_.readings.clear();
  total_.raise_to(tree_.total());
  set_counters(latest_.readings, now_, total_, wait_time_);
  if (has_io_) latest_.readings.set(LauncherSyscallBytes, launcher_bytes());
  latest_.readings.set(PeakRssBytes, tree_.peak_rss());
  latest_.readings.set(MemoryUpperBytes, estimate_->upper_bytes);
  if (!job_has_ended) set_levels(latest_.readings);
  note_growth();
  latest_.readings.set(MemoryLimitBytes, limits.memory_bytes);
  if (allowed_cpus_ > 0) {
    latest_.readings.set(CpuLimitCores,
                         std::min<double>(allowed_cpus_, limits.cpu_cores.value_or(allowed_cpus_)));
  }
  sink.sample(latest_);

  for (const auto& process : tree_.processes()) {
    if (process->is_gone() || process->has_exit_report()) {
      wait_time_of_gone_ += process->threads().wait_time().value_or(0);
    }
  }
  tree_.remove_gone_processes();
  return latest_;
}

// A job can fill its memory or /dev/shm with little CPU time.
void JobProbe::note_growth() {
  constexpr std::int64_t kNotableBytes = 1 << 20;
  const std::int64_t bytes = estimate_->memory_bytes + total_.syscall_written_bytes;
  if (std::abs(bytes - bytes_at_growth_) < kNotableBytes) return;
  bytes_at_growth_ = bytes;
  last_awake_ = now_;
}

void JobProbe::set_counters(Readings& readings, Nanos time, const Usage& usage,
                            std::optional<Nanos> wait_time) {
  readings.set(CpuTime, to_seconds(usage.cpu_time));
  // A child's last CPU time is counted only when it is reaped, which can make the rate exceed the
  // number of CPUs. So the rate is capped.
  if (const auto cores = cpu_rate_.update(time, to_seconds(usage.cpu_time))) {
    if (*cores > kCoresOfSleepingJob) last_awake_ = time;
    readings.set(CpuCores, allowed_cpus_ > 0 ? std::min<double>(*cores, allowed_cpus_) : *cores);
  }
  if (wait_time) readings.set(CpuWaitTime, to_seconds(*wait_time));
  readings.set(MinorFaults, usage.minor_faults);
  readings.set(MajorFaults, usage.major_faults);
  if (!has_io_) return;
  readings.set(ReadBytes, usage.read_bytes);
  readings.set(WrittenBytes, usage.written_bytes);
  readings.set(ReadRate, read_rate_.update(time, usage.read_bytes));
  readings.set(WriteRate, write_rate_.update(time, usage.written_bytes));
  readings.set(SyscallReadBytes, usage.syscall_read_bytes);
  readings.set(SyscallWrittenBytes, usage.syscall_written_bytes);
}

std::optional<std::int64_t> JobProbe::launcher_bytes() {
  const TrackedProcess* launcher = nullptr;
  for (const auto& process : tree_.processes()) {
    if (process->info().rank_source != RankSource::Torchrun) continue;
    for (const auto& other : tree_.processes()) {
      if (other->subject() == process->info().parent) launcher = other.get();
    }
    break;
  }
  if (launcher != nullptr) {
    const Usage usage = launcher->usage();
    const std::int64_t bytes = usage.syscall_read_bytes + usage.syscall_written_bytes;
    const bool is_same = std::exchange(launcher_, launcher->subject()) == launcher->subject();
    launcher_bytes_ = launcher_bytes_.value_or(0) +
                      (is_same ? std::max<std::int64_t>(bytes - launcher_reading_, 0) : 0);
    launcher_reading_ = bytes;
  }
  return launcher_bytes_;
}

void JobProbe::set_levels(Readings& readings) const {
  if (living_.empty()) return;
  std::int64_t rss = 0;
  std::optional<std::int64_t> swap;
  std::optional<int> descriptors;
  int threads = 0;
  int in_disk_wait = 0;
  double waiting = 0;
  for (const auto& process : tree_.processes()) {
    if (process->has_ended()) continue;
    if (const auto& memory = process->memory()) {
      rss += memory->rss;
      add_to(swap, memory->swap);
    }
    add_to(descriptors, process->descriptors());
    threads += process->stat().threads;
    in_disk_wait += process->stat().state == 'D' ? 1 : 0;
    waiting += process->threads().waiting_threads();
  }
  if (!memory_counters_.empty()) {
    readings.set(MemoryBytes, estimate_->memory_bytes);
    readings.set(SharedMemoryBytes, estimate_->shared_memory_bytes);
    readings.set(MappedFileBytes, estimate_->mapped_file_bytes);
    readings.set(RssBytes, rss);
    readings.set(SwapBytes, swap);
  }
  if (wait_time_) readings.set(CpuWaitCores, waiting);
  if (allowed_cpus_ > 0) readings.set(AllowedCpus, allowed_cpus_);
  readings.set(Processes, living_.size());
  readings.set(Threads, threads);
  readings.set(DiskWaitProcesses, in_disk_wait);
  readings.set(Descriptors, descriptors);
}

}  // namespace rv
