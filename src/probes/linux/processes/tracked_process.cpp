#include "probes/linux/processes/tracked_process.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <tuple>

#include "model/format.hpp"
#include "model/secrets.hpp"
#include "os/clock.hpp"
#include "os/pidfd.hpp"
#include "probes/linux/cgroup/cgroup_reader.hpp"

namespace rv {
namespace {

// A process that has used less CPU time than this cannot have changed much, so reading it is put
// off for up to kLongestWait.
constexpr Nanos kNotableCpuTime = 500 * kMicrosecond;
constexpr Nanos kLongestWait = kSecond;
// A process that changes in nothing but a little CPU time has its I/O read, and is reported, only
// after this much of that time, or this long.
constexpr Nanos kQuietCpuTime = 10 * kMillisecond;
constexpr Nanos kLongestQuiet = 2 * kSecond;
constexpr int kQuietReadingsForHabit = 4;
constexpr double kLightLoad = 0.1;
constexpr Nanos kShortestAverage = 95 * kMillisecond;
// If a process uses less CPU time than this a second and its details stay the same, they are read
// less and less often.
constexpr Nanos kLightCpuTime = 2 * kMillisecond;
constexpr double kNotableWait = 0.01;
constexpr Nanos kLongestBackoff = 8 * kSecond;
// Every process is read this often, because swapping and reclaim change even one that never runs.
constexpr Nanos kFullRefresh = 10 * kSecond;
constexpr Nanos kTimePerThread = 25 * kMillisecond;

std::string proc_path(int pid, std::string_view file) {
  return format("/proc/{}/{}", pid, file);
}

bool differ_beyond_cpu_time(const ProcessStat& one, const ProcessStat& other) {
  const auto figures = [](const ProcessStat& stat) {
    return std::tuple(stat.state == 'R' ? 'S' : stat.state, stat.parent_pid, stat.minor_faults,
                      stat.major_faults, stat.children_minor_faults, stat.threads, stat.rss_pages,
                      stat.start_stack, stat.end_code, std::string_view(stat.name));
  };
  return figures(one) != figures(other);
}

}  // namespace

TrackedProcess::TrackedProcess(int pid, Nanos now, bool is_new, bool hides_arguments)
    : pid_(pid),
      is_new_(is_new),
      hides_arguments_(hides_arguments),
      mappings_(now),
      threads_(pid),
      subject_{.began = now, .info = ProcessInfo{.pid = pid}},
      stat_file_(proc_path(pid, "stat")),
      status_file_(proc_path(pid, "status")),
      io_file_(proc_path(pid, "io")),
      syscall_file_(proc_path(pid, "syscall")),
      pidfd_(open_pidfd(pid)) {
  if (!may_keep_open(pidfd_)) pidfd_.close();
}

std::unique_ptr<TrackedProcess> TrackedProcess::open(int pid, Nanos now, bool is_new,
                                                     bool hides_arguments) {
  std::unique_ptr<TrackedProcess> process(new TrackedProcess(pid, now, is_new, hides_arguments));
  process->read_counters(now);
  if (process->gone_) return nullptr;
  process->reaped_faults_ = 0;
  process->last_report_ = {now, process->cpu_time_};
  return process;
}

void TrackedProcess::begin_subject(SubjectId id, const TrackedProcess* parent, bool is_root,
                                   RecordSink& sink) {
  subject_.id = id;
  auto& info = std::get<ProcessInfo>(subject_.info);
  info.parent = parent != nullptr ? parent->subject() : kNoSubject;
  is_fork_ = is_new_ && parent != nullptr && stat_.start_stack != 0 &&
             stat_.start_stack == parent->stat_.start_stack &&
             stat_.end_code == parent->stat_.end_code;
  if (is_fork_ && memory_) mappings_.inherit(memory_->address_space);
  info.is_root = is_root;
  sink.describe(subject_);
  described_ = true;
  if (!is_new_) return;
  Sample zero{.subject = id, .time = subject_.began};
  Readings first;
  set_readings(first, {}, {}, {});
  cpu_rate_.update(subject_.began, to_seconds(cpu_time_));
  for (const auto [metric, value] : first) {
    if (find_metric(metric)->kind == MetricKind::Counter) zero.readings.set(metric, 0);
  }
  if (parse_schedstat(read_file(proc_path(pid_, "schedstat")).value_or(""))) {
    zero.readings.set(Metric::CpuWaitTime, 0);
  }
  sink.sample(zero);
}

void TrackedProcess::read_clock() {
  if (gone_ || has_exit_report_) return;
  clock_ = process_cpu_time(pid_);
  has_run_ = clock_ != cpu_time_;
  burst_ = std::max<Nanos>(clock_.value_or(0) - cpu_time_, 0);
  cpu_time_ += burst_;
}

bool TrackedProcess::is_at_rest() const {
  return !has_changed_ && !ended_ && burst_ < kNotableCpuTime;
}

// Work that has changed nothing several times is a habit, and only what goes beyond it is notable.
bool TrackedProcess::is_stat_due(Nanos now) const {
  const Nanos used = cpu_time_ - counters_read_.cpu_time;
  if (used <= 0) return false;
  if (is_due_again(now, counters_read_.time, kLongestWait)) return true;
  if (quiet_readings_ < kQuietReadingsForHabit) return used >= kNotableCpuTime;
  return used >= kQuietCpuTime || burst_ >= usual_burst_ + kNotableCpuTime;
}

std::vector<int> TrackedProcess::refresh(Nanos now, bool everything, NewPids new_pids) {
  if (gone_ || has_exit_report_) return {};
  const bool is_asked_for = everything;
  everything |= is_due_again(now, all_read_, kFullRefresh);

  const bool is_report_overdue = is_quiet() && cpu_time_ != io_read_.cpu_time &&
                                 is_due_again(now, io_read_.time, kLongestQuiet + kLongestWait);
  if (everything || !clock_ || *clock_ < counters_read_.cpu_time || is_report_overdue) {
    read_counters(now);
  } else if (is_stat_due(now)) {
    read_stat(now, clock_, /*may_rest=*/true);
  }
  if (ended_) return {};
  if (everything) {
    all_read_ = now;
    read_memory();
  }
  read_blocking_call(now);
  return read_details(now, everything, {stat_.threads, cpu_time_, new_pids, is_asked_for});
}

std::vector<int> TrackedProcess::read_details(Nanos now, bool everything,
                                              const ThreadStats::Situation& situation) {
  // Young processes are looked at more often, and those with many threads less.
  const Nanos pause =
      std::min(now - subject_.began, std::max(2 * kSecond, stat_.threads * 2 * kTimePerThread)) / 2;
  const auto must_wait = [&](Nanos period) {
    return !everything && !is_due_again(now, details_read_.time, period);
  };
  if (must_wait(std::max(pause, 90 * kMillisecond))) return {};
  const Nanos worked = cpu_time_ - details_read_.cpu_time;
  const Nanos rested = now - details_read_.time;
  const bool is_light = worked < kLightCpuTime * std::max<Nanos>(rested / kSecond, 1) &&
                        stat_.minor_faults == faults_at_details_;
  if (is_light && must_wait(details_backoff_)) return {};
  const bool is_quiet_and_light =
      quiet_readings_ == kQuietReadingsForHabit && worked < kLightLoad * rested;
  if (is_quiet_and_light && must_wait(kLongestQuiet)) return {};
  const bool was_idle = std::exchange(details_read_, {now, cpu_time_}).cpu_time == cpu_time_;
  if (was_idle && !everything) {
    threads_.note_idle(now);
    return {};
  }
  const auto reported_details = [this] {
    return std::tuple(descriptors_, limits_, CPU_COUNT(&threads_.allowed_cpus()));
  };
  const auto before = reported_details();
  faults_at_details_ = stat_.minor_faults;
  read_descriptors();
  std::vector<int> children = threads_.update(now, situation);
  const bool is_same = reported_details() == before;
  has_changed_ |= !is_same || !is_quiet();
  const bool is_uneventful = is_light && threads_.waiting_threads() < kNotableWait && is_same;
  details_backoff_ =
      is_uneventful ? std::min(2 * std::max(details_backoff_, pause), kLongestBackoff) : 0;
  return children;
}

void TrackedProcess::read_counters(Nanos now) {
  if (!gone_ && !has_exit_report_) read_stat(now, process_cpu_time(pid_), /*may_rest=*/false);
}

void TrackedProcess::read_stat(Nanos now, std::optional<Nanos> clock, bool may_rest) {
  const auto text = stat_file_.read();
  const auto stat = text ? parse_process_stat(*text) : std::nullopt;
  const bool is_first = counters_read_.cpu_time < 0;
  if (!stat || (!is_first && stat->start_ticks != stat_.start_ticks)) {
    // It may have gone since its clock was read.
    if (may_rest) return read_counters(now);
    // hidepid hides the files of a process that has changed its user. Its CPU clock still shows
    // that it exists.
    if (is_first || stat || !clock || (!text && errno == ESRCH)) return note_gone(now);
    memory_.reset();
    counters_read_ = {now, *clock};
    return;
  }

  // A process that is being reaped counts as gone: its parent already has its usage, and its stat
  // file may name no parent.
  if (stat->state == 'X' || stat->threads == 0) return note_gone(now);

  const ProcessStat before = std::exchange(stat_, *stat);
  cpu_time_ = std::max(cpu_time_, clock.value_or(stat_.cpu_time));
  counters_read_ = {now, clock.value_or(cpu_time_)};
  const bool is_same = !is_first && !differ_beyond_cpu_time(stat_, before);
  const bool was_quiet = is_quiet();
  quiet_readings_ = std::min(quiet_readings_ + 1, kQuietReadingsForHabit);
  usual_burst_ = std::max(usual_burst_, burst_);
  if (may_rest && is_same && was_quiet && cpu_time_ - io_read_.cpu_time < kQuietCpuTime &&
      !is_due_again(now, io_read_.time, kLongestQuiet)) {
    return;
  }
  has_changed_ = true;
  reaped_faults_ += stat_.children_minor_faults - before.children_minor_faults;
  usage_.minor_faults = stat_.minor_faults + stat_.children_minor_faults;
  usage_.major_faults = stat_.major_faults + stat_.children_major_faults;
  const Usage usage_before = usage_;
  read_io(now);
  if (!is_same || usage_ != usage_before) {
    quiet_readings_ = 0;
    usual_burst_ = 0;
  }
  if (stat_.has_exited()) note_end(now, stat_.wait_status);

  // An exec moves the stack. Without address randomisation it does not, but the code's size
  // changes.
  const bool has_execed =
      !is_first && stat_.start_stack != 0 &&
      (stat_.start_stack != before.start_stack || stat_.end_code != before.end_code);
  if (has_execed) {
    ++execs_;
    mappings_.inherit(0);
  }
  if (is_first || has_execed || stat_.name != before.name) read_identity();
  if (is_first || stat_.rss_pages != before.rss_pages ||
      stat_.minor_faults != before.minor_faults || stat_.major_faults != before.major_faults) {
    read_memory();
  }
}

void TrackedProcess::read_io(Nanos now) {
  io_read_ = {now, cpu_time_};
  if (const auto io = io_file_.read()) {
    has_io_ |= parse_process_io(*io, usage_);
  } else {
    io_denied_ = errno == EACCES && stat_.rss_pages > 0;
  }
}

Usage TrackedProcess::usage() const {
  Usage usage = usage_;
  usage.cpu_time = std::max(usage.cpu_time, cpu_time_ + stat_.children_cpu_time);
  return usage;
}

void TrackedProcess::read_memory() {
  memory_ = ended_ ? std::nullopt : parse_process_memory(status_file_.read().value_or(""));
  if (memory_) peak_rss_ = std::max(peak_rss_, memory_->peak_rss);
}

void TrackedProcess::read_identity() {
  auto& info = std::get<ProcessInfo>(subject_.info);
  // A program that sets its own title may put arguments in its name.
  info.name =
      hide_secrets_in(hides_arguments_ ? stat_.name.substr(0, stat_.name.find(' ')) : stat_.name);
  const auto command = parse_command_line(read_file(proc_path(pid_, "cmdline")).value_or(""));
  if (!command.empty()) {
    info.command = hides_arguments_ ? hide_arguments(command) : hide_secrets(command);
    const auto environment = parse_environment(read_file(proc_path(pid_, "environ")).value_or(""));
    if (const auto rank = rank_in(environment)) {
      info.rank = rank->number;
      info.rank_source = rank->source;
    }
  }
  described_ = false;
}

void TrackedProcess::read_descriptors() {
  // Since Linux 6.2 the folder's size is the count, which is far cheaper than a listing.
  const std::string folder = proc_path(pid_, "fd");
  struct stat status{};
  if (::stat(folder.c_str(), &status) == 0 && status.st_size > 0) {
    descriptors_ = static_cast<int>(status.st_size);
  } else if (const auto names = list_directory(folder); names && memory_) {
    descriptors_ = static_cast<int>(names->size());
  }
  // The folder passes to root as a process exits.
  if (memory_) read_own_limits(pid_, status.st_uid == 0, limits_);
}

// The system call is read when a process has gone idle, and less and less often if it only wakes
// briefly.
void TrackedProcess::read_blocking_call(Nanos now) {
  constexpr Nanos kWork = 20 * kMillisecond;
  constexpr Nanos kShortestPause = 500 * kMillisecond;
  const auto before = awaited_;
  if (cpu_time_ - call_read_.cpu_time >= kWork) {
    awaited_.reset();
    call_pause_ = 0;
  }
  const bool has_gone_idle = !has_run_ && cpu_time_ != call_read_.cpu_time;
  if (has_gone_idle && now - call_read_.time >= std::max(call_pause_, kShortestPause)) {
    call_read_ = {now, cpu_time_};
    call_pause_ = std::clamp(2 * call_pause_, kShortestPause, kFullRefresh);
    awaited_ = parse_blocking_call(syscall_file_.read().value_or(""));
  }
  has_changed_ |= awaited_ != before;
}

void TrackedProcess::catch_up(Nanos now) {
  if (!ended_ && cpu_time_ != counters_read_.cpu_time)
    read_stat(now, process_cpu_time(pid_), /*may_rest=*/true);
}

void TrackedProcess::check_existence() {
  if (ended_ || !process_cpu_time(pid_)) read_counters(monotonic_now());
}

void TrackedProcess::note_end(Nanos now, std::optional<int> wait_status) {
  if (!ended_) ended_ = now;
  if (wait_status) std::get<ProcessInfo>(subject_.info).exit = exit_of(*wait_status);
  memory_.reset();
}

void TrackedProcess::note_gone(Nanos now) {
  gone_ = true;
  note_end(now, reaped_wait_status(pidfd_));
}

void TrackedProcess::apply_exit_report(const ExitReport& exit_report, Nanos now) {
  read_counters(now);
  threads_.update(now, {stat_.threads, cpu_time_});
  note_end(now, exit_report.wait_status);
  usage_.raise_to(exit_report.usage);
  has_exit_report_ = true;
  // The reported peak may be a child's. It is used only if the children touched far too few pages
  // to reach it.
  if (exit_report.peak_rss_bytes &&
      stat_.children_minor_faults * getpagesize() < *exit_report.peak_rss_bytes / 4) {
    peak_rss_ = std::max(peak_rss_, exit_report.peak_rss_bytes);
  }
}

bool TrackedProcess::has_absorbed(const TrackedProcess& child) {
  // Faults are counted exactly, unlike CPU time, so they show whether the child was added.
  const std::int64_t faults = child.usage_.minor_faults;
  if (stat_.ignores_sigchld || faults > earlier_reaped_faults_ + reaped_faults_) return false;
  const std::int64_t from_earlier = std::min(faults, earlier_reaped_faults_);
  earlier_reaped_faults_ -= from_earlier;
  reaped_faults_ -= faults - from_earlier;
  absorbed_ += child.usage_;
  return true;
}

void TrackedProcess::age_reaped_faults() {
  earlier_reaped_faults_ = std::exchange(reaped_faults_, 0);
}

// They are set in the order of their numbers, which is the quickest.
void TrackedProcess::set_readings(Readings& readings, std::optional<double> cores,
                                  std::optional<std::int64_t> memory_share,
                                  const ProcessLimits& shared) const {
  using enum Metric;
  const bool lives = !ended_;
  readings.set(CpuTime, to_seconds(cpu_time_));
  if (lives && cores) readings.set(CpuCores, std::min<double>(*cores, std::max(stat_.threads, 1)));
  if (lives) readings.set(MemoryBytes, memory_share);
  if (memory_) {
    readings.set(MappedFileBytes, memory_->file);
    readings.set(RssBytes, memory_->rss);
  }
  readings.set(PeakRssBytes, peak_rss_);
  if (memory_) readings.set(SwapBytes, memory_->swap);
  if (const auto waited = threads_.wait_time()) readings.set(CpuWaitTime, to_seconds(*waited));
  if (lives) {
    if (const int cpus = CPU_COUNT(&threads_.allowed_cpus())) readings.set(AllowedCpus, cpus);
    readings.set(Threads, stat_.threads);
    readings.set(Descriptors, descriptors_);
    readings.set(DescriptorLimit, limits_.descriptors);
  }
  readings.set(MinorFaults, stat_.minor_faults);
  readings.set(MajorFaults, stat_.major_faults);
  if (has_io_) {
    const auto set_own = [&](Metric metric, std::int64_t own) {
      readings.set(metric, std::max<double>(own, reported_.readings.get(metric).value_or(0)));
    };
    set_own(ReadBytes, usage_.read_bytes - absorbed_.read_bytes);
    set_own(WrittenBytes, usage_.written_bytes - absorbed_.written_bytes);
  }
  if (!lives) return;

  if (awaited_) {
    readings.set(AwaitsInput, awaited_ == Awaited::Input ? 1 : 0);
    readings.set(AwaitsEvents, awaited_ == Awaited::Events ? 1 : 0);
  }
  readings.set(Stopped, stat_.state == 'T' ? 1 : 0);
  if (const auto count = mappings_.count()) {
    readings.set(Mappings, count);
    readings.set(MappingLimit, shared.mappings);
  }
  readings.set(ThreadLimit, tighter(limits_.threads, shared.threads));
  if (limits_.address_space_bytes) {
    if (memory_) readings.set(AddressSpaceBytes, memory_->address_space);
    readings.set(AddressSpaceLimitBytes, limits_.address_space_bytes);
  }
}

void TrackedProcess::report(Nanos now, std::optional<std::int64_t> memory_share,
                            const ProcessLimits& shared, RecordSink& sink) {
  if (ended_ && subject_.ended) return;
  if (!std::exchange(described_, true)) sink.describe(subject_);

  auto cores = cpu_rate_.update(now, to_seconds(cpu_time_));
  if (std::exchange(has_changed_, false) || ended_ || now >= load_expires_ ||
      mappings_.counted() == now || memory_share != reported_share_) {
    // A quiet process's brief wake-ups are averaged, as each would otherwise take two samples.
    const Nanos span = now - last_report_.time;
    const bool is_averaged = is_quiet() && cores && *cores < kLightLoad && span >= kShortestAverage;
    if (is_averaged) cores = static_cast<double>(cpu_time_ - last_report_.cpu_time) / span;
    load_expires_ = cores.value_or(1) == 0 ? kForever
                    : is_averaged          ? now + std::min(span, kLongestQuiet + kLongestWait)
                                           : now;
    last_report_ = {now, cpu_time_};
    reported_share_ = memory_share;

    thread_local Readings current;
    current.clear();
    set_readings(current, cores, memory_share, shared);
    if (current != reported_.readings) {
      reported_.subject = subject_.id;
      reported_.time = ended_.value_or(now);
      reported_.readings = current;
      sink.sample(reported_);
    }
  }
  if (ended_) {
    subject_.ended = ended_;
    sink.describe(subject_);
  }
}

}  // namespace rv
