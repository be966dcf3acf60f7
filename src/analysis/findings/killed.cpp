#include <algorithm>
#include <csignal>

#include "analysis/findings/rules.hpp"
#include "model/signals.hpp"

namespace rv::findings {
namespace {

bool is_crash(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL ||
         signal == SIGFPE;
}

bool is_explained(const Findings& found, int signal) {
  const std::string_view cause = signal == SIGKILL  ? "oom-kill"
                                 : signal == SIGBUS ? "shm-full"
                                                    : "";
  return std::ranges::any_of(found,
                             [&](const Finding& one) { return one.id == cause && one.active; });
}

// A pool waits for ever for the task of a worker that it has lost.
bool is_followed_by_stall(const Case& run, Nanos time) {
  const auto& stalls = run.history.stalls();
  return !stalls.empty() && stalls.back().begin >= time &&
         stalls.back().begin - time < 60 * kSecond;
}

std::string advice_on(int signal) {
  switch (signal) {
    case SIGKILL:
      return "Look in the scheduler's log for a time limit, a cancellation or an eviction, and in "
             "the system's for a killer such as systemd-oomd.";
    case SIGXCPU: return "Raise the limit on CPU time (`ulimit -t`).";
    case SIGXFSZ: return "Raise the limit on file size (`ulimit -f`).";
    case SIGILL:
      return "A library was probably built for a newer processor than this host's; install one "
             "that fits.";
    default:
      return is_crash(signal)
                 ? "Native code crashed. Read the end of the job's standard error, and run with "
                   "`python -X faulthandler` to get the exact stack."
                 : "Find what sends this signal, or have the job handle it.";
  }
}

Finding describe(const Case& run, const Process* process, int signal, Nanos time,
                 Severity severity) {
  Finding one = run.finding("killed", severity, time, time);
  one.message = format("{} was ended by {} after {}{}.",
                       process == nullptr ? "The job" : capitalized(show(*process)),
                       signal_name(signal), show_seconds(run.recording.elapsed(time)),
                       severity == Severity::Critical && process != run.root()
                           ? ", and the job ended after it"
                           : "");
  if (process != nullptr) one.message += last_seen(run, *process, one.evidence);
  if (signal == SIGKILL) {
    const bool counts_kills =
        run.figures.total(Metric::OomKills) || run.figures.total(Metric::HostOomKills);
    one.message += counts_kills
                       ? " The sender is unknown; it was not the kernel's OOM killer."
                       : " The sender is unknown, and OOM kills cannot be seen on this host.";
    one.evidence.set("cause", std::string("unknown"));
  }
  one.advice = advice_on(signal);
  one.evidence.set("signal", signal);
  return one;
}

}  // namespace

void find_killed(const Case& run, Findings& found) {
  const auto death = find_death(run);
  if (death && !(death->exit.signal && is_request_to_stop(*death->exit.signal))) {
    if (death->exit.signal && !is_explained(found, *death->exit.signal)) {
      found.push_back(
          describe(run, death->first, *death->exit.signal, death->time, Severity::Critical));
    }
    return;
  }
  // A job that goes on may well have killed its own child, but has not made it crash.
  for (const auto& [id, process] : run.processes()) {
    const int signal = process.info.exit.signal.value_or(0);
    if (!process.ended() || (death && *process.ended() >= death->time)) continue;
    const bool is_missed =
        (process.role && !run.has_job_ended()) || is_followed_by_stall(run, *process.ended());
    if (!is_crash(signal) && (signal != SIGKILL || !is_missed)) continue;
    if (has(found, signal == SIGKILL ? "oom-kill" : "shm-full")) continue;
    found.push_back(describe(run, &process, signal, *process.ended(), Severity::Warning));
    found.back().active = is_missed || run.is_recent(*process.ended());
    return;
  }
}

}  // namespace rv::findings
