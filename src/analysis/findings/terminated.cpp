#include <csignal>

#include "analysis/findings/rules.hpp"
#include "model/signals.hpp"

namespace rv::findings {

void find_terminated(const Case& run, Findings& found) {
  const auto death = find_death(run);
  if (!death || !death->exit.signal || !is_request_to_stop(*death->exit.signal)) return;
  const int signal = *death->exit.signal;
  const char* usual_cause = signal == SIGINT || signal == SIGQUIT ? "Ctrl-C or the like"
                            : signal == SIGHUP                    ? "a closed terminal"
                            : signal == SIGPIPE ? "a closed pipe"
                                                : "a time limit, preemption or `kill`";
  Finding one = run.finding("terminated", Severity::Info, death->time, death->time);
  one.message = format("The job was stopped by {} after {}, as by {}.", signal_name(signal),
                       show_seconds(run.recording.elapsed(death->time)), usual_cause);
  if (signal == SIGUSR1 && run.outline.ending->exit.code == 0) {
    one.message = format(
        "The job got SIGUSR1 after {}, as before a time limit, and exited with code 0 after {} "
        "more. It may have stopped early.",
        show_seconds(run.recording.elapsed(death->time)),
        show_seconds(to_seconds(run.end - death->time)));
  }
  if (death->first != nullptr) one.message += last_seen(run, *death->first, one.evidence);
  one.advice = signal == SIGHUP ? "To outlive a terminal, run it under `nohup` or tmux."
                                : "If this was not meant, have the job save a checkpoint on that "
                                  "signal and resume from it.";
  one.evidence.set("signal", signal);
  found.push_back(std::move(one));
}

}  // namespace rv::findings
