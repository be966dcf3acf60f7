#include "analysis/findings/death.hpp"

#include <csignal>

namespace rv::findings {
namespace {

// torchrun gives the other ranks 30 s before it kills them and exits.
constexpr Nanos kLongestTeardown = 45 * kSecond;
constexpr Nanos kMoment = 200 * kMillisecond;

bool has_failed(const Exit& exit) {
  if (exit.signal) return *exit.signal != SIGPIPE;
  return exit.code.value_or(0) != 0;
}

bool was_asked_to_stop(const Process& process) {
  return process.info.exit.signal && is_request_to_stop(*process.info.exit.signal);
}

// Programs often run small commands that fail harmlessly, such as `git`, so a child counts only if
// it is part of the job's work or its parent is a shell that ended with it.
bool may_have_felled(const Process& child, const Process& parent) {
  if (!child.ended() || !has_failed(child.info.exit)) return false;
  const Nanos lead = parent.ended().value_or(*child.ended()) - *child.ended();
  if (lead > kLongestTeardown || lead < (parent.info.exit.signal ? kMoment : -kMoment))
    return false;
  if (was_asked_to_stop(child)) {
    // A program that fails stops its workers on the way out, but a launcher fails because of them.
    return !parent.info.exit.signal &&
           (parent.role == Role::Launcher || parent.main_thread.empty());
  }
  if (parent.info.exit.signal && (was_asked_to_stop(parent) || parent.info.exit.signal == SIGKILL))
    return false;
  if (parent.main_thread.empty()) return lead <= kSecond || child.role.has_value();
  return child.role || !child.main_thread.empty() || *child.ended() - child.began() >= kSecond;
}

const Process& first_to_die(const Case& run, const Process& parent) {
  const Process* first = nullptr;
  const auto order = [](const Process* one) {
    return std::pair{was_asked_to_stop(*one), one->ended()};
  };
  for (const Process* child : run.children_of(parent)) {
    if (child->id() <= parent.id() || !may_have_felled(*child, parent)) continue;
    if (first == nullptr || order(child) < order(first)) first = child;
  }
  return first == nullptr ? parent : first_to_die(run, *first);
}

}  // namespace

std::optional<Death> find_death(const Case& run) {
  constexpr int kShellsSignalBase = 128;
  if (!run.has_job_failed()) return std::nullopt;
  Death death{.exit = run.outline.ending->exit, .time = run.end};
  if (run.root() == nullptr) return death;
  death.first = &first_to_die(run, *run.root());
  death.time = death.first->ended().value_or(run.end);
  if (death.first != run.root()) death.exit = death.first->info.exit;

  // Before Linux 6.15, the status of a child that is reaped at once shows only in its shell's.
  const int signal = death.exit.code.value_or(0) - kShellsSignalBase;
  if (signal < 1 || signal > SIGSYS) return death;
  for (const Process* child : run.children_of(*death.first)) {
    if (child->info.exit == Exit{} && child->ended() >= death.time - kSecond) {
      return Death{child, {.signal = signal}, *child->ended()};
    }
  }
  if (signal == SIGINT || signal == SIGTERM) death.exit = {.signal = signal};
  return death;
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
