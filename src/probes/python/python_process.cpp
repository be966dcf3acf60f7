#include "probes/python/python_process.hpp"

#include <algorithm>

#include "os/clock.hpp"

namespace rv::python {
namespace {

// A scan finds what ThreadList::looks_complete cannot: a new interpreter, or a new thread at the
// address of an old one.
constexpr Nanos kLongestScanInterval = 2 * kSecond;
constexpr Nanos kTimeToFallDormant = kSecond;

}  // namespace

PythonProcess::PythonProcess(const Runtime& runtime)
    : runtime_(runtime), codes_(runtime_), list_(runtime_) {}

bool PythonProcess::sample(const Moment& moment, Nanos deadline) {
  if (threads_.empty()) {
    found_ = moment.now;
    scan_due_ = moment.now;
  } else if (!moment.thorough && is_dormant(moment.now)) {
    return true;
  }

  list_.begin_round();
  const bool is_finished = sample_threads(moment, deadline, false);
  // The list and the GIL change only when a thread runs, and here every thread is known not to
  // have.
  const bool is_still = is_finished && last_active_ != moment.now && !moment.thorough &&
                        threads_.size() == std::max(list_.task_count(), kernel_threads_);
  if (!is_still) list_.fill_excerpt();
  if (list_.looks_complete() && moment.now < scan_due_) return is_finished;
  scan(moment.now);
  // Waiting for the next round would miss every thread that lives for less than a round.
  return is_finished && sample_threads(moment, deadline, true);
}

bool PythonProcess::sample_threads(const Moment& moment, Nanos deadline, bool only_new) {
  using enum PythonThread::Outcome;
  for (auto next = threads_.lower_bound(std::exchange(resume_at_, 0)); next != threads_.end();) {
    PythonThread& thread = next->second;
    const bool is_wanted = !only_new || thread.run_state() == RunState::Unknown;
    const PythonThread::Outcome outcome = is_wanted ? thread.sample(moment, list_) : Unchanged;
    if (outcome != Unchanged) last_active_ = moment.now;
    if (outcome == LeftPython || outcome == Ended) scan_due_ = moment.now;
    next = outcome == Ended ? threads_.erase(next) : std::next(next);
    if (next != threads_.end() && monotonic_now() > deadline) {
      resume_at_ = next->first;
      return false;
    }
  }
  return true;
}

void PythonProcess::move_stacks(const StackTable& from, StackCopier& copier, StackTable& to) {
  for (auto& [tid, thread] : threads_) thread.move_stack(from, copier, to);
}

ThreadState PythonProcess::state_of(const PythonThread& thread) const {
  return {.stack = thread.stack(),
          .run_state = thread.run_state(),
          .holds_gil = list_.holds_gil(thread.handle()),
          .shortened = thread.shortened()};
}

// One look at the process's CPU clock can stand for a look at every thread. The clock lags by a
// scheduler tick when a thread wakes, which would hide short bursts of work, so it is used only
// after a long sleep.
bool PythonProcess::is_dormant(Nanos now) {
  if (now - last_active_ < kTimeToFallDormant || resume_at_ != 0) {
    cpu_time_when_idle_.reset();
    return false;
  }
  const auto before = std::exchange(cpu_time_when_idle_, process_cpu_time(runtime_.pid));
  return before && before == cpu_time_when_idle_;
}

void PythonProcess::scan(Nanos now) {
  const std::vector<ThreadList::Entry> entries = list_.scan();
  is_gone_ = entries.empty();
  scan_due_ = now + std::clamp(now - found_, 50 * kMillisecond, kLongestScanInterval);
  for (auto& [tid, thread] : threads_) {
    if (!std::ranges::binary_search(entries, tid, {}, &ThreadList::Entry::tid)) thread.bind({});
  }
  for (const auto& [handle, tid] : entries) {
    threads_.try_emplace(tid, runtime_, codes_, tid, now).first->second.bind(handle);
  }
}

}  // namespace rv::python
