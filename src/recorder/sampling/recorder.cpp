#include "recorder/sampling/recorder.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "model/format.hpp"
#include "model/secrets.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "os/wait.hpp"
#include "os/wait_set.hpp"
#include "os/warn.hpp"
#include "recorder/sampling/run_header.hpp"

namespace rv {
namespace {

// Something is written at least this often, because readers take 30 s of silence to mean that the
// recorder has died.
constexpr Nanos kHeartbeat = 10 * kSecond;
constexpr Nanos kDiskTimeout = kSecond;
constexpr char kUrgentByte = '!';
// A flush may be delayed this long, so that it can share a wake-up with a sample.
constexpr Nanos kFlushSlack = 150 * kMillisecond;

DiskOptions disk_options(const RunHeader& header, const RecorderOptions& options, int follower,
                         const std::shared_ptr<SharedRecordingPath>& shared_path) {
  const auto announce = [follower, shared_path](const RecordingPath* path) {
    if (path == nullptr) return;
    shared_path->set(*path);
    write_all(follower, format("{} {} {}", path->attempt, path->writer, path->directory) + '\0');
  };
  return {run_locations(header, options), options.max_size, announce, warn};
}

RunHeader with_options(RunHeader header, const RecorderOptions& options) {
  if (options.hides_arguments) header.command = hide_arguments(header.command);
  header.hang_after = options.hang_after;
  return header;
}

}  // namespace

Recorder::ProcessSettings::ProcessSettings() {
  allow_many_descriptors();
  // Its other threads seldom run, and a heap for each would keep what they have freed.
  mallopt(M_ARENA_MAX, 1);
}

Recorder::Recorder(const Target& target, const RunHeader& header, const RecorderOptions& options,
                   const Fd& follower)
    : is_wrapped_(target.is_wrapped),
      follower_(follower.get()),
      interval_(options.interval),
      deadline_(options.duration ? header.began + *options.duration : kForever),
      next_sample_(header.began + options.interval),
      writer_(with_options(header, options),
              disk_options(with_options(header, options), options, follower.get(), shared_path_),
              wall_now),
      restarts_(header, writer_,
                [this](Nanos now, const Exit& cause) { writer_.begin_next_attempt(now, cause); }),
      sampler_(target, header, options, restarts_),
      requests_(target, header, options, sampler_, writer_, shared_path_) {
  if (!options.is_interval_fixed) budget_.emplace(options.interval, header.began);
  fcntl(follower_, F_SETFL, O_NONBLOCK);
}

bool Recorder::run(const StopCondition& stop_condition) {
  requests_.catch_up();
  sampler_.sample(monotonic_now(), Sampler::Depth::Everything);
  writer_.flush(monotonic_now());

  RunEnding ending = sample_until_end(stop_condition);
  requests_.catch_up();
  ending.time = monotonic_now();
  // The last sample stands in for one that is due.
  sampler_.note_missed(std::max<Nanos>(ending.time - next_sample_, 0) / interval_);
  const bool job_has_ended = ending.reason == RunEnding::Reason::JobEnded;
  if (job_has_ended) await_children(ending.time);
  sampler_.sample(ending.time, job_has_ended ? Sampler::Depth::JobEnded : Sampler::Depth::Closing);
  requests_.publish();
  if (!is_wrapped_) ending.exit = sampler_.tree().root_exit();
  if (writer_.close(ending, kDiskTimeout)) return true;
  warn("the disk did not take the end of the recording, so it is incomplete.");
  return false;
}

// Helpers and workers often exit just after their parent. Without this short wait, they would be
// reported as having outlived the job.
void Recorder::await_children(Nanos job_ended) {
  constexpr Nanos kGrace = 200 * kMillisecond;
  ProcessTree& tree = sampler_.tree();
  while (tree.has_living() && monotonic_now() < job_ended + kGrace &&
         wait_readable(tree.exits(), job_ended + kGrace)) {
    tree.note_exits(job_ended);
  }
}

RunEnding Recorder::sample_until_end(const StopCondition& stop_condition) {
  WaitSet descriptors(
      {stop_condition.signal, sampler_.tree().exits().get(), requests_.poll_fd().get()});
  while (true) {
    if (!is_wrapped_ && !sampler_.tree().has_living()) return {};
    if (is_flush_due()) flush();

    const auto [may_have_ended, process_exited, has_library_message] =
        descriptors.wait(next_work());
    if (has_library_message) requests_.handle_events();
    const Nanos now = monotonic_now();
    if (process_exited) sampler_.tree().note_exits(now);
    if (may_have_ended) {
      if (const auto ending = stop_condition.check(sampler_)) return *ending;
    }
    if (now >= deadline_) return {.reason = RunEnding::Reason::DurationPassed};
    do_due_work(now);
    if (now >= requests_.next_due()) requests_.advance();
  }
}

// The CPU clock takes a system call, so cheap work is charged by the time that passes, which is
// never less. Work that seems to go over the budget brings the CPU clock back for a while.
template <class Work>
void Recorder::charge_to_budget(const Work& work) {
  constexpr Nanos kTimeToProveCheap = 5 * kSecond;
  if (!budget_) return work();
  const Nanos began = monotonic_now();
  const bool is_exact = began < exact_charges_until_;
  const auto cpu_time = [&] { return thread_cpu_time() - sampler_.cpu_time_on_memory(); };
  const Nanos cpu_before = is_exact ? cpu_time() : 0;
  work();
  const Nanos cost = is_exact ? cpu_time() - cpu_before : monotonic_now() - began;
  const Nanos allowed = interval_ / 100 * SampleBudget::kPercentOfCore;
  if (cost > allowed || budget_->has_lengthened_interval())
    exact_charges_until_ = began + std::max(kTimeToProveCheap, 2 * interval_);
  budget_->spend(is_exact ? cost : std::min(cost, allowed));
}

void Recorder::do_due_work(Nanos now) {
  if (now >= sampler_.stacks_due()) {
    sampler_.sample_stacks(now);
    has_unwritten_ = true;
  }
  if (now >= next_sample_) {
    charge_to_budget([&] { take_due_sample(now); });
    if (budget_) keep_to_budget(now);
  } else if (now >= sampler_.own_cost_sampled() + kHeartbeat) {
    sampler_.sample_own_cost(now);
    has_unwritten_ = true;
  }
}

void Recorder::take_due_sample(Nanos now) {
  const std::int64_t missed = (now - next_sample_) / interval_;
  next_sample_ += (missed + 1) * interval_;
  sampler_.note_missed(missed);
  sampler_.sample(now, Sampler::Depth::Usual);
  requests_.publish();
  has_unwritten_ = true;
  // Flush at once near a memory limit. An OOM kill may also kill the recorder, and these are the
  // samples that explain it.
  if (sampler_.near_memory_limit()) {
    writer_.flush(now);
    write_all(follower_, {&kUrgentByte, 1});
  }
}

void Recorder::keep_to_budget(Nanos now) {
  const Nanos interval = budget_->next_interval(now);
  if (interval == interval_) return;
  if (interval > interval_) {
    writer_.notice(now, format("To stay within {}% of a core, the recorder sampled this job less "
                               "often than usual for some or all of the run. Set the interval "
                               "(-i) to keep one pace whatever it costs.",
                               SampleBudget::kPercentOfCore));
  }
  next_sample_ += interval - std::exchange(interval_, interval);
  sampler_.gpus().set_interval(interval_, next_sample_);
}

bool Recorder::is_flush_due() const {
  return has_unwritten_ && next_work() >= writer_.flush_due() + kFlushSlack;
}

void Recorder::flush() {
  charge_to_budget([&] { writer_.flush(monotonic_now()); });
  has_unwritten_ = false;
}

Nanos Recorder::next_work() const {
  return std::min({next_sample_, sampler_.stacks_due(), requests_.next_due(), deadline_,
                   sampler_.own_cost_sampled() + kHeartbeat});
}

std::optional<RecordingPath> receive_recording_path(const Fd& recorder) {
  std::string message;
  for (char byte = 0; !message.ends_with('\0');) {
    if (read(recorder.get(), &byte, 1) <= 0) return std::nullopt;
    if (!message.empty() || byte != kUrgentByte) message += byte;
  }
  std::string_view rest = message;
  const int attempt = parse_integer<int>(take_until(rest, ' ')).value_or(1);
  const std::string writer(take_until(rest, ' '));
  return RecordingPath{std::string(take_until(rest, '\0')), attempt, writer};
}

}  // namespace rv
