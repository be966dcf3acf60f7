#include "analysis/findings/death.hpp"

#include <algorithm>
#include <csignal>

#include "analysis/findings/stack_patterns.hpp"

namespace rv::findings {
namespace {

// torchrun gives the other ranks 30 s before it kills them and exits.
constexpr Nanos kLongestTeardown = 45 * kSecond;
constexpr Nanos kPromptExit = 1500 * kMillisecond;
constexpr Nanos kMoment = 200 * kMillisecond;
constexpr int kShellsSignalBase = 128;

bool has_failed(const Exit& exit) {
  if (exit.signal) return *exit.signal != SIGPIPE;
  return exit.code.value_or(0) != 0;
}

bool was_asked_to_stop(const Process& process) {
  return process.info.exit.signal && is_request_to_stop(*process.info.exit.signal);
}

bool passes_status_on(const Process& parent, const Process& child) {
  const Exit& exit = child.info.exit;
  return parent.info.exit.code == (exit.signal ? kShellsSignalBase + *exit.signal : exit.code);
}

// Programs often run commands that fail harmlessly, such as `git`, so there must be a sign that the
// parent ended because of this one.
bool may_have_felled(const Case& run, const Process& child, const Process& parent) {
  if (child.id() <= parent.id() || !child.ended() || !has_failed(child.info.exit)) return false;
  const Nanos lead = parent.ended().value_or(*child.ended()) - *child.ended();
  if (lead > kLongestTeardown || lead < (parent.info.exit.signal ? kMoment : -kMoment))
    return false;
  // A program that fails stops its workers on the way out, but a launcher fails because of them.
  if (was_asked_to_stop(child))
    return passes_status_on(parent, child) ||
           (parent.role == Role::Launcher && parent.info.exit.code);
  if (was_asked_to_stop(parent) || parent.info.exit.signal == SIGKILL) return false;
  if (child.role) return true;
  if (parent.last_stack == kEmptyStack) return passes_status_on(parent, child) || lead <= kMoment;
  const bool is_part_of_the_work =
      !child.main_thread.empty() || *child.ended() - child.began() >= kSecond;
  const bool may_be_clean_up = child.info.exit.signal == SIGKILL && lead < kMoment;
  return is_part_of_the_work && ((lead <= kPromptExit && !may_be_clean_up) ||
                                 awaits_children(run.table(), parent.last_stack));
}

const Process* first_to_die(const Case& run, const Process* parent) {
  std::vector<const Process*> suspects = run.children_of(*parent);
  std::erase_if(suspects,
                [&](const Process* child) { return !may_have_felled(run, *child, *parent); });
  if (suspects.empty()) return parent;
  // A failure after which the parent started more work did not end it.
  const Nanos last_start = std::ranges::max(suspects, {}, &Process::began)->began();
  std::erase_if(suspects, [&](const Process* one) { return one->ended() < last_start; });
  const auto order = [](const Process* one) {
    return std::pair{was_asked_to_stop(*one), one->ended()};
  };
  return first_to_die(run, std::ranges::min(suspects, {}, order));
}

// `python train.py | tee log` succeeds whatever becomes of Python.
const Process* failure_hidden_by_shell(const Case& run, const Process& root) {
  if (root.last_stack != kEmptyStack) return nullptr;
  const auto cpu_time = [](const Process* one) { return one->figures.growth(Metric::CpuTime); };
  const std::vector<const Process*> children = run.children_of(root);
  if (children.size() < 2) return nullptr;
  const Process* worker = std::ranges::max(children, {}, cpu_time);
  if (!has_failed(worker->info.exit) || !(worker->ended() >= run.end - kPromptExit)) return nullptr;
  const auto ran_beside_it = [&](const Process* one) {
    return one != worker && one->began() <= worker->began() + kMoment &&
           one->ended() >= *worker->ended() - kMoment;
  };
  return std::ranges::any_of(children, ran_beside_it) ? worker : nullptr;
}

std::optional<Death> death_by_statuses(const Case& run) {
  const Exit& exit = run.outline.ending->exit;
  const Process* top = run.root();
  if (top == nullptr)
    return has_failed(exit) ? std::optional(Death{nullptr, exit, run.end}) : std::nullopt;
  if (!has_failed(exit)) top = failure_hidden_by_shell(run, *top);
  if (top == nullptr) return std::nullopt;
  const Process& first = *first_to_die(run, top);
  Death death{&first, &first == run.root() ? exit : first.info.exit,
              first.ended().value_or(run.end)};

  // Before Linux 6.15, the status of a child that is reaped at once shows only in its shell's.
  const int signal = death.exit.code.value_or(0) - kShellsSignalBase;
  if (signal < 1 || signal > SIGSYS) return death;
  for (const Process* child : run.children_of(first)) {
    if (child->info.exit == Exit{} && child->ended() >= death.time - kSecond) {
      return Death{child, {.signal = signal}, *child->ended()};
    }
  }
  if (signal == SIGINT || signal == SIGTERM) death.exit = {.signal = signal};
  return death;
}

}  // namespace

std::optional<Death> find_death(const Case& run) {
  if (!run.has_job_ended()) return std::nullopt;
  const auto death = death_by_statuses(run);
  // A job that catches a request to stop may exit with any code, or be killed for taking too long.
  const RunEnding& ending = *run.outline.ending;
  const Nanos time = death ? death->time : run.end;
  const bool has_crashed = death && death->exit.signal && death->exit.signal != SIGKILL;
  // Many a job saves a checkpoint on SIGUSR1 and goes on, so that excuses no failure.
  const bool has_failed_after_warning = ending.stop_signal == SIGUSR1 && death &&
                                        death->exit.code &&
                                        death->exit.code != kShellsSignalBase + SIGUSR1;
  if (!ending.stop_signal || has_crashed || has_failed_after_warning || time < ending.stop_time ||
      time > ending.stop_time + kTimeToObeyStop)
    return death;
  return Death{death ? death->first : run.root(), {.signal = ending.stop_signal}, ending.stop_time};
}

bool is_whole_success(const Case& run) {
  return run.has_job_ended() && run.outline.ending->exit.code == 0 && !find_death(run) &&
         !run.outline.header.attached && run.recording.window.begin == 0;
}

bool is_request_to_stop(int signal) {
  return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT ||
         signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGPIPE;
}

double size_of(const Process& process) {
  return process.figures.last(Metric::MemoryBytes)
      .value_or(process.figures.last(Metric::PeakRssBytes).value_or(0));
}

const Process* largest_living(const Case& run) {
  const Process* largest = nullptr;
  for (const auto& [id, one] : run.processes()) {
    if (!one.ended() && (largest == nullptr || size_of(one) > size_of(*largest))) largest = &one;
  }
  return largest;
}

std::string last_seen(const Case& run, const Process& process, Evidence& evidence) {
  identify(evidence, process);
  run.add_stack(evidence, process.last_stack);
  const auto step = run.last_step();
  evidence.set("last_step", step);
  if (process.last_stack == kEmptyStack) return step ? format(" The last step was {}.", *step) : "";
  return format(" It was last seen in {}{}.", run.show(process.last_stack),
                step ? format(", after step {}", *step) : "");
}

}  // namespace rv::findings
