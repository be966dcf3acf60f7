#include "analysis/findings/facts/stalls.hpp"

namespace rv::findings {

ThreadCondition condition_during(const Stall& stall, const ProcessFacts& process) {
  if (process.figures.last(Metric::Stopped) > 0) return ThreadCondition::Stopped;
  const RunState state = stall.main_threads.at(process.id()).run_state;
  if (state == RunState::WaitingForDisk) return ThreadCondition::AwaitingStorage;
  return state == RunState::Sleeping ? ThreadCondition::Asleep : ThreadCondition::UsingCpu;
}

const ProcessFacts* awaited_worker(const RecordingFacts& run, const Stall& stall,
                                   const ProcessFacts& trainer) {
  if (!data_wait_in(run.table(), run.stack_during(stall, trainer))) return nullptr;
  for (const ProcessFacts* worker : run.children_of(trainer)) {
    if (is_stuck_at_work(run, stall, *worker)) return worker;
  }
  return nullptr;
}

bool is_stuck_at_work(const RecordingFacts& run, const Stall& stall, const ProcessFacts& worker) {
  const StackId stack = run.stack_during(stall, worker);
  return stack != kEmptyStack && !run.is_in(stack, Activity::AwaitingWork);
}

// When a hung job is killed, its teardown looks like progress.
bool lasted_to_end(const RecordingFacts& run, const Stall& stall) {
  return !stall.is_over || (run.has_job_failed() && run.end - stall.end < kLongestTeardown);
}

}  // namespace rv::findings
