#include <algorithm>

#include "analysis/findings/rules.hpp"
#include "analysis/findings/stack_patterns.hpp"
#include "analysis/findings/stalls.hpp"

namespace rv::findings {
namespace {

// Of several trainers, the one that is somewhere else is holding the others up.
const Process* most_telling(const Case& run, const Stall& stall) {
  const auto stack_of = [&](const Process* process) { return stack_during(run, stall, *process); };
  std::vector<const Process*> leaders = run.leaders();
  std::erase_if(leaders,
                [&](const Process* one) { return one->ended().value_or(kForever) < stall.end; });
  if (leaders.empty()) return nullptr;
  const Process* odd = *std::ranges::min_element(leaders, {}, [&](const Process* one) {
    return std::pair{awaits_ranks(run.table(), stack_of(one)),
                     std::ranges::count(leaders, stack_of(one), stack_of)};
  });
  const Process* worker = awaited_worker(run, stall, *odd);
  return worker == nullptr ? odd : worker;
}

Finding describe(const Case& run, const Stall& stall) {
  const bool is_active = lasted_to_end(run, stall);
  Finding one = run.finding("hang", is_active ? Severity::Critical : Severity::Warning, stall.begin,
                            stall.end);
  one.active = is_active;
  one.message =
      format("The job {} no progress for {}: no new step, stack or I/O since {} into the run.",
             stall.is_over || run.has_job_ended() ? "made" : "has made",
             show_seconds(to_seconds(stall.end - stall.begin)),
             show_seconds(run.recording.elapsed(stall.begin)));
  one.advice =
      "`runvitals stacks` shows every thread. If such a pause is normal for this job, raise "
      "--hang-after.";
  one.evidence.set("share", run.share_of_run(stall.end - stall.begin));
  if (!stall.is_over) one.evidence.set("last_step", run.last_step());
  const Process* process = most_telling(run, stall);
  if (process == nullptr) return one;
  identify(one.evidence, *process);
  if (const auto thread = stall.main_threads.find(process->id());
      thread != stall.main_threads.end()) {
    const StackId stack = run.own_stack(thread->second.stack);
    one.message += format(" {} was {} in {}.", capitalized(show(*process)),
                          doing_during(stall, *process), run.show(stack));
    run.add_stack(one.evidence, stack);
    const RunState state = thread->second.run_state;
    const bool is_busy = state == RunState::Running || state == RunState::WaitingForCpu;
    // Waits spin on a GPU or between ranks. Elsewhere this is more often one long computation.
    if (is_busy && run.gpus.empty() && !run.last_step() && !process->rank) {
      one.severity = Severity::Info;
      one.message += " That may be one long computation.";
    }
  }
  return one;
}

}  // namespace

void find_hang(const Case& run, Findings& found) {
  const std::vector<Stall>& stalls = run.history.stalls();
  if (stalls.empty()) return;
  found.push_back(describe(run, stalls.back()));
  const auto longest =
      std::ranges::max_element(stalls, {}, [](const Stall& one) { return one.end - one.begin; });
  if (&*longest != &stalls.back()) found.push_back(describe(run, *longest));
}

}  // namespace rv::findings
