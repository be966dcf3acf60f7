#include "probes/python/threads/python_process.hpp"

#include <algorithm>

#include "os/clock.hpp"

namespace rv::python {
namespace {

// A scan finds what ThreadList::looks_complete cannot: a new interpreter, or a new thread at the
// address of an old one. It is costly, so a check first decides whether either is possible.
constexpr Nanos kLongestCheckInterval = 2 * kSecond;
constexpr Nanos kLongestScanInterval = 30 * kSecond;
constexpr Nanos kTimeToCountAsIdle = kSecond;

}  // namespace

PythonProcess::PythonProcess(const Runtime& runtime)
    : runtime_(runtime), codes_(runtime_), list_(runtime_) {}

bool PythonProcess::sample(const RoundContext& context, Nanos deadline) {
  leads_.clear();
  if (threads_.empty()) {
    found_ = context.now;
    scan_due_ = context.now;
  } else if (!context.thorough && is_idle(context.now)) {
    return true;
  }

  list_.begin_round();
  const bool is_finished = sample_threads(context, deadline, false);
  // The thread list and the GIL change only when a thread runs, so they need no read if no thread
  // has run.
  const bool is_still = is_finished && last_active_ != context.now && !context.thorough &&
                        threads_.size() == std::max(list_.task_count(), kernel_threads_);
  if (!is_still) list_.fill_memory_copy();
  if (!needs_scan(context.now)) return is_finished;
  scan(context.now);
  // Sample new threads now. Waiting would miss every thread that lives for less than a round.
  return is_finished && sample_threads(context, deadline, true);
}

// New threads are left to sample(). Found here, a brief one would be seen more often than it is
// checked again, and so get too much time.
bool PythonProcess::sample_leads(const RoundContext& context) {
  using enum PythonThread::Outcome;
  list_.begin_round();
  for (PythonThread* thread : leads_) {
    const PythonThread::Outcome outcome = thread->sample(context, list_);
    if (outcome != Unchanged) last_active_ = context.now;
    if (outcome == LeftPython) scan_due_ = context.now;
    if (outcome == Ended) return false;
  }
  return true;
}

bool PythonProcess::needs_scan(Nanos now) {
  if (!list_.looks_complete() || now >= scan_due_) return true;
  if (now < check_due_) return false;
  check_due_ = now + std::clamp(now - found_, 50 * kMillisecond, kLongestCheckInterval);
  return list_.task_count() != kernel_threads_ || !list_.is_plain();
}

bool PythonProcess::sample_threads(const RoundContext& context, Nanos deadline, bool only_new) {
  using enum PythonThread::Outcome;
  for (auto next = threads_.lower_bound(std::exchange(resume_at_, 0)); next != threads_.end();) {
    PythonThread& thread = next->second;
    const bool is_wanted = !only_new || thread.run_state() == RunState::Unknown;
    const PythonThread::Outcome outcome = is_wanted ? thread.sample(context, list_) : Unchanged;
    if (outcome != Unchanged) last_active_ = context.now;
    if (outcome == LeftPython || outcome == Ended) scan_due_ = context.now;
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

// Checks the process's CPU clock, which is cheaper than checking every thread. The clock lags by a
// scheduler tick when a thread wakes, which would hide short bursts of work, so it is used only
// after a long sleep.
bool PythonProcess::is_idle(Nanos now) {
  if (now - last_active_ < kTimeToCountAsIdle || resume_at_ != 0) {
    cpu_time_when_idle_.reset();
    return false;
  }
  const auto before = std::exchange(cpu_time_when_idle_, process_cpu_time(runtime_.pid));
  return before && before == cpu_time_when_idle_;
}

void PythonProcess::scan(Nanos now) {
  const std::vector<ThreadList::Entry> entries = list_.scan();
  is_gone_ = entries.empty();
  scan_due_ = now + kLongestScanInterval;
  for (auto& [tid, thread] : threads_) {
    if (!std::ranges::binary_search(entries, tid, {}, &ThreadList::Entry::tid)) thread.bind({});
  }
  for (const auto& [handle, tid] : entries) {
    threads_.try_emplace(tid, runtime_, codes_, tid, now).first->second.bind(handle);
  }
}

}  // namespace rv::python
