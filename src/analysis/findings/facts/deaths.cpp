#include "analysis/findings/facts/deaths.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "analysis/findings/facts/errors.hpp"

namespace rv::findings {
namespace {

constexpr int kShellsSignalBase = 128;

bool has_failed(const Exit& exit) {
  if (exit.signal) return *exit.signal != SIGPIPE;
  return exit.code.value_or(0) != 0;
}

bool is_request_to_stop(const Exit& exit) {
  constexpr std::array kRequests{SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE};
  return std::ranges::count(kRequests, exit.signal.value_or(0)) != 0;
}

// Returns the exception that is known to have ended the process, whatever its status.
std::optional<JobError> own_exception(const RecordingFacts& run, const ProcessFacts& process) {
  auto error = fatal_error_of(run, process);
  if (error && (error->may_be_anothers || error->type.empty())) error.reset();
  return error;
}

bool is_consequence(const std::optional<JobError>& error) {
  return error && error->kind == ErrorKind::Consequence;
}

bool was_asked_to_stop(const ProcessFacts& process) {
  return is_request_to_stop(process.info.exit);
}

bool passes_status_on(const ProcessFacts& parent, const ProcessFacts& child) {
  const Exit& exit = child.info.exit;
  return parent.info.exit.code == (exit.signal ? kShellsSignalBase + *exit.signal : exit.code);
}

// Programs often run commands that fail harmlessly, such as `git`, so there must be a sign that the
// parent ended because of this one.
bool may_have_ended_parent(const RecordingFacts& run, const ProcessFacts& child,
                           const ProcessFacts& parent) {
  if (child.id() <= parent.id() || !child.ended()) return false;
  const bool has_raised = own_exception(run, child).has_value();
  if (!has_failed(child.info.exit) && !has_raised) return false;
  const Nanos lead = parent.ended().value_or(*child.ended()) - *child.ended();
  if (lead > kLongestTeardown || lead < (parent.info.exit.signal ? kSameMoment : -kSameMoment))
    return false;
  // A program that fails stops its workers on the way out, but a launcher fails because of them.
  if (was_asked_to_stop(child) && !has_raised)
    return passes_status_on(parent, child) ||
           (parent.role == Role::Launcher && parent.info.exit.code);
  if (was_asked_to_stop(parent) || parent.info.exit.signal == SIGKILL) return false;
  if (child.role || (has_raised && parent.program_end - *child.ended() <= kPromptExit)) return true;
  if (parent.last_stack == kEmptyStack)
    return passes_status_on(parent, child) || lead <= kSameMoment;
  const bool is_part_of_the_work =
      !child.main_thread.empty() || *child.ended() - child.began() >= kShortestWorker;
  const bool may_be_clean_up = child.info.exit.signal == SIGKILL && lead < kSameMoment;
  return is_part_of_the_work && ((lead <= kPromptExit && !may_be_clean_up) ||
                                 run.is_in(parent.last_stack, Activity::AwaitingChildren));
}

const ProcessFacts* first_to_die(const RecordingFacts& run, const ProcessFacts* parent) {
  // A parent with an error of its own did not die of its children's.
  ProcessList suspects = run.children_of(*parent);
  const auto error = fatal_error_of(run, *parent);
  const auto printed_it = [&](const ProcessFacts* child) {
    const auto other = fatal_error_of(run, *child);
    return other && other->type == error->type && other->message == error->message;
  };
  const bool is_own = error && !error->type.empty() &&
                      (!error->may_be_anothers || (parent->last_stack != kEmptyStack &&
                                                   std::ranges::none_of(suspects, printed_it)));
  if (is_own && error->kind != ErrorKind::Consequence && error->kind != ErrorKind::SharedMemory &&
      parent->role != Role::Launcher)
    return parent;
  std::erase_if(suspects, [&](const ProcessFacts* child) {
    return !may_have_ended_parent(run, *child, *parent);
  });
  if (suspects.empty()) return parent;
  // A failure after which the parent started more work did not end it.
  const Nanos last_start = std::ranges::max(suspects, {}, &ProcessFacts::began)->began();
  std::erase_if(suspects, [&](const ProcessFacts* one) { return one->ended() < last_start; });
  // A process raises long before it has ended, and its peers may be quicker to end than it is.
  const auto order = [&](const ProcessFacts* one) {
    const auto raised = own_exception(run, *one);
    return std::tuple{!raised && was_asked_to_stop(*one), is_consequence(raised),
                      raised ? raised->time : *one->ended()};
  };
  return first_to_die(run, std::ranges::min(suspects, {}, order));
}

// `python train.py | tee log` succeeds whatever becomes of Python.
const ProcessFacts* failure_hidden_by_shell(const RecordingFacts& run, const ProcessFacts& root) {
  if (root.last_stack != kEmptyStack) return nullptr;
  const auto cpu_time = [](const ProcessFacts* one) {
    return one->figures.growth(Metric::CpuTime);
  };
  const ProcessList children = run.children_of(root);
  if (children.size() < 2) return nullptr;
  // So does `wait`, with no arguments.
  std::pair<std::pair<bool, Nanos>, const ProcessFacts*> first{{true, kForever}, nullptr};
  const bool has_late_success = std::ranges::any_of(children, [&](const ProcessFacts* one) {
    return !one->main_thread.empty() && one->info.exit.code == 0 &&
           one->ended() >= run.end - kPromptExit;
  });
  for (const ProcessFacts* child : children) {
    const auto error = own_exception(run, *child);
    if (!error || has_late_success || !child->rank) continue;
    // Of ranks that were seen to fail at one moment, the first to have started is named.
    const std::pair order{is_consequence(error), error->time};
    if (order < first.first) first = {order, child};
  }
  if (first.second != nullptr) return first.second;
  const ProcessFacts* worker = std::ranges::max(children, {}, cpu_time);
  if (!has_failed(worker->info.exit) && !own_exception(run, *worker)) return nullptr;
  if (!(worker->ended() >= run.end - kPromptExit)) return nullptr;
  const auto ran_beside_it = [&](const ProcessFacts* one) {
    return one != worker && one->began() <= worker->began() + kSameMoment &&
           one->ended() >= *worker->ended() - kSameMoment;
  };
  return std::ranges::any_of(children, ran_beside_it) ? worker : nullptr;
}

std::optional<Death> death_by_statuses(const RecordingFacts& run) {
  const Exit& exit = run.outline.ending->exit;
  const ProcessFacts* top = run.root();
  if (top == nullptr)
    return has_failed(exit) ? std::optional(Death{nullptr, exit, run.end}) : std::nullopt;
  if (!has_failed(exit)) top = failure_hidden_by_shell(run, *top);
  if (top == nullptr) return std::nullopt;
  const ProcessFacts& first = *first_to_die(run, top);
  Death death{&first, &first == run.root() ? exit : first.info.exit,
              first.ended().value_or(run.end), fatal_error_of(run, first)};
  if (own_exception(run, first)) {
    death.time = death.error->time;
    // It may have been stopped on its way out, or reaped before its status was read.
    if (&first != run.root() && (death.exit == Exit{} || death.was_requested()))
      death.exit = {.code = 1};
  }
  if (death.error && !death.error->later && &first != top && top->role != Role::Launcher)
    death.error->later = own_exception(run, *top);
  if (!death.error || is_consequence(death.error)) {
    const auto of_thread = last_error_of(run, first, ErrorReport::Fate::EndedThread, death.time);
    const bool gave_up_on_queue =
        death.error && death.error->type.find("queue.") != std::string::npos;
    if (of_thread && death.exit.code &&
        first.program_end - of_thread->time < (gave_up_on_queue ? kStallAfterDeath : kPromptExit)) {
      const std::optional<ErrorLine> later = std::exchange(death.error, of_thread);
      death.error->later = later;
    }
  }

  // Before Linux 6.15, the status of a child that is reaped at once shows only in its shell's.
  const int signal = death.exit.code.value_or(0) - kShellsSignalBase;
  if (signal < 1 || signal > SIGSYS) return death;
  for (const ProcessFacts* child : run.children_of(first)) {
    if (child->info.exit == Exit{} && child->ended() >= death.time - kShellExitLag) {
      return Death{child, {.signal = signal}, *child->ended()};
    }
  }
  if (signal == SIGINT || signal == SIGTERM) death.exit = {.signal = signal};
  return death;
}

}  // namespace

bool Death::was_requested() const {
  return is_request_to_stop(exit);
}

std::optional<Death> find_death(const RecordingFacts& run) {
  if (!run.has_job_ended()) return std::nullopt;
  auto death = death_by_statuses(run);
  // A job that catches a request to stop may exit with any code, or be killed for taking too long.
  const RunEnding& ending = *run.outline.ending;
  const Nanos time = death ? death->time : run.end;
  const bool has_crashed = death && death->exit.signal && death->exit.signal != SIGKILL;
  // Many jobs save a checkpoint on SIGUSR1 and go on, so it does not explain a later failure.
  const bool has_failed_after_warning = ending.stop_signal == SIGUSR1 && death &&
                                        death->exit.code &&
                                        death->exit.code != kShellsSignalBase + SIGUSR1;
  if (!ending.stop_signal || has_crashed || has_failed_after_warning || time < ending.stop_time ||
      time > ending.stop_time + kStopGracePeriod)
    return death;
  return Death{death ? death->first : run.root(), {.signal = ending.stop_signal}, ending.stop_time};
}

void set_death(const RecordingFacts& run, Diagnosis& found, const Death& death) {
  run.set_last_seen(found, death.first);
  found.error = death.error;
  if (death.error && death.error->code) found.code = death.error->code;
}

bool is_whole_success(const RecordingFacts& run) {
  return run.has_job_ended() && run.outline.ending->exit.code == 0 && !find_death(run) &&
         !run.outline.header.attached && run.recording.window.begin == 0;
}

}  // namespace rv::findings
