#include "analysis/findings/stalls.hpp"

#include "analysis/findings/stack_patterns.hpp"

namespace rv::findings {

StackId stack_during(const Case& run, const Stall& stall, const Process& process) {
  const auto found = stall.main_threads.find(process.id());
  return found == stall.main_threads.end() ? kEmptyStack : run.own_stack(found->second.stack);
}

const char* doing_during(const Stall& stall, const Process& process) {
  if (process.figures.last(Metric::Stopped) > 0) return "stopped by a signal";
  const RunState state = stall.main_threads.at(process.id()).run_state;
  if (state == RunState::WaitingForDisk) return "waiting for storage";
  return state == RunState::Sleeping ? "asleep" : "using a CPU";
}

const Process* awaited_worker(const Case& run, const Stall& stall, const Process& trainer) {
  if (data_wait_in(run.table(), stack_during(run, stall, trainer)) == DataWait::None)
    return nullptr;
  for (const Process* worker : run.children_of(trainer)) {
    const StackId stack = stack_during(run, stall, *worker);
    if (stack != kEmptyStack && !awaits_work(run.table(), stack)) return worker;
  }
  return nullptr;
}

// The last moments of a hung job that is stopped look like progress.
bool lasted_to_end(const Case& run, const Stall& stall) {
  return !stall.is_over || (run.has_job_failed() && run.end - stall.end < 45 * kSecond);
}

}  // namespace rv::findings
