#include "recorder/marks/marks_probe.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/secrets.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"

#include "model/observations/observation.hpp"
#include "model/observations/tracebacks.hpp"

namespace rv {

std::uint64_t MarksProbe::add_sender(int pid, MarksReader shared_marks) {
  // Phases are not tracked until the first sender arrives. The tracker then needs the previous
  // tick's figures as its starting point.
  if (senders_added_ == 0) phases_.close_tick(latest_, next_);
  senders_.emplace(++senders_added_, Sender{pid, std::move(shared_marks)});
  return senders_added_;
}

void MarksProbe::note_gone(std::uint64_t sender, Nanos now) {
  if (const auto found = senders_.find(sender); found != senders_.end()) found->second.gone = now;
}

void MarksProbe::add_label(Nanos now, std::string_view label) {
  constexpr std::size_t kLongestRunId = 256;
  const std::string kind(take_until(label, '='));
  try {
    Labels given;
    if (kind == "name") given.set_name(label);
    if (kind == "tag") given.add_tag(label);
    labels_.update(given);
  } catch (const UsageError& error) {
    next_.notice(now, format("A watch's label was left out: {}.", hide_secrets_in(error.what())));
  }
  if ((kind == setup_key::kWandbRun || kind == setup_key::kMlflowRun) &&
      label.size() <= kLongestRunId)
    labels_.setup[kind] = hide_secrets_in(std::string(label));
}

void MarksProbe::read(Nanos now, bool everything, std::span<const JobProcess> processes,
                      std::span<const GpuDevice> devices) {
  if (!tracebacks_.empty()) read_errors(now, processes);
  if (labels_ != Labels{}) next_.event(observed(now, kJobSubject, std::exchange(labels_, {})));
  now_ = now;
  allocators_.begin_tick();
  for (auto next = senders_.begin(); next != senders_.end();) {
    auto& [number, sender] = *next;
    read_steps(sender, now, everything || sender.gone, processes);
    read_phases(sender, now);
    if (sender.shared_marks.has_dropped_threads()) {
      next_.notice(now,
                   format("A process had phases in more than {} threads at once. Their time is "
                          "counted, but the stacks of the later threads belong to no phase.",
                          channel::kMostThreads));
    }
    if (sender.shared_marks.has_dropped_devices()) {
      next_.notice(now, format("A process reported memory on more than {} devices, and the later "
                               "ones are not recorded.",
                               channel::kMostGpus));
    }
    for (AllocatorReport& report : sender.shared_marks.allocators()) {
      if (sender.gone) report = {.device = report.device, .failures = report.failures};
      allocators_.add(number, report, devices, now, next_);
    }
    if (sender.gone) {
      allocators_.forget(number);
      steps_.end(sender.stepper, now);
    }
    next = sender.gone ? senders_.erase(next) : std::next(next);
  }
}

void MarksProbe::read_steps(Sender& sender, Nanos now, bool everything,
                            std::span<const JobProcess> processes) {
  const std::int64_t made = sender.shared_marks.take_steps(sender.step_micros);
  if (made == 0 && sender.step_micros.empty()) return;
  if (std::cmp_greater(made, channel::kStepTimesKept)) {
    next_.notice(now, format("A process made over {} steps between two samples. All are counted, "
                             "but only that many of them are timed; a shorter interval times more.",
                             channel::kStepTimesKept));
  }
  if (sender.stepper == kNoSubject) {
    using enum StepperInfo::Source;
    const auto process = std::ranges::find(processes, sender.pid, &JobProcess::pid);
    const StepperInfo info{process == processes.end() ? kNoSubject : process->subject,
                           sender.shared_marks.is_from_hooks() ? Optimizer : Marks};
    sender.stepper = steps_.begin(now, info, /*is_reported=*/true);
  }
  // The backward pass of the first step may have been counted from outside.
  if (made != 0)
    steps_.count(sender.stepper, now, {made, sender.shared_marks.step_number(), /*overlap=*/1});
  // Grouping a second's worth at a time keeps the recording small.
  if (!everything && now - sender.step_times_recorded < kSecond &&
      sender.step_micros.size() < 8 * channel::kStepTimesKept) {
    return;
  }
  sender.step_times_recorded = now;
  steps_.add_times(sender.stepper, now, group_step_times(std::exchange(sender.step_micros, {})));
}

void MarksProbe::read_errors(Nanos now, std::span<const JobProcess> processes) {
  for (const auto& [pid, text] : std::exchange(tracebacks_, {})) {
    const auto process = std::ranges::find(processes, pid, &JobProcess::pid);
    std::vector<PrintedError> errors = parse_errors(text);
    if (process == processes.end() || errors.empty()) continue;
    errors.back().report.fate = ErrorReport::Fate::LeftBlock;
    next_.event(
        observed(now, process->subject, prepared_for_storage(errors.back().report, hides_errors_)));
  }
}

void MarksProbe::read_phases(Sender& sender, Nanos now) {
  bool has_dropped = sender.shared_marks.has_dropped_phases();
  for (const PhaseProgress& phase :
       sender.shared_marks.take_phases(sender.gone.value_or(monotonic_now()))) {
    has_dropped |= !phases_.add(phase, now, next_);
  }
  if (!has_dropped) return;
  next_.notice(now, format("The job used more than {} names for phases, and the later ones are not "
                           "recorded. Leave numbers, such as the epoch's, out of the names.",
                           channel::kMostPhases));
}

void MarksProbe::describe(const Subject& subject) {
  latest_.describe(subject);
  workers_.describe(subject);
  threads_.describe(subject);
  next_.describe(subject);
}

void MarksProbe::stacks(const StackRound& round) {
  OpenPhases open;
  for (const auto& [number, sender] : senders_) {
    if (!sender.gone) sender.shared_marks.add_open_phases(open);
  }
  threads_.tag(round, open, next_);
}

void MarksProbe::sample(const Sample& sample) {
  if (sample.subject == kJobSubject && sample.time == now_) return finish_tick(sample);
  const auto gpu = latest_.gpus.find(sample.subject);
  if (gpu != latest_.gpus.end() && allocators_.has(gpu->second.info.uuid)) {
    Sample whole = sample;
    allocators_.complete(gpu->second.info.uuid, whole, next_);
    latest_.take(whole);
    return next_.sample(whole);
  }
  latest_.take(sample);
  next_.sample(sample);
}

void MarksProbe::finish_tick(const Sample& job) {
  latest_.take(job);
  for (const auto [metric, value] : steps_.of_job()) latest_.job.readings.set_stored(metric, value);
  if (senders_added_ != 0) phases_.close_tick(latest_, next_);
  next_.sample(latest_.job);
}

}  // namespace rv
