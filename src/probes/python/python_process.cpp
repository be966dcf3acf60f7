#include "probes/python/python_process.hpp"

#include <algorithm>

#include "os/clock.hpp"

namespace rv::python {
namespace {

// A scan finds what ThreadList::refresh cannot: a new interpreter, or a new thread at the address
// of an old one.
constexpr Nanos kLongestScanInterval = 2 * kSecond;
constexpr Nanos kTimeToFallDormant = kSecond;

}  // namespace

PythonProcess::PythonProcess(const Runtime& runtime)
    : runtime_(runtime), codes_(runtime_), list_(runtime_) {}

bool PythonProcess::sample(const Moment& moment, Nanos deadline) {
  if (threads_.empty()) {
    found_ = moment.now;
    scan(moment.now);
  }
  if (!moment.thorough && is_dormant(moment.now)) return true;

  bool any_ran = false;
  bool must_scan = false;
  auto next = threads_.lower_bound(std::exchange(resume_at_, 0));
  while (next != threads_.end()) {
    const PythonThread::Outcome outcome = next->second.sample(moment);
    using enum PythonThread::Outcome;
    must_scan |= outcome == LeftPython || outcome == Ended;
    next = outcome == Ended ? threads_.erase(next) : std::next(next);
    if (outcome == Unchanged) continue;
    any_ran = true;
    if (next != threads_.end() && monotonic_now() > deadline) {
      resume_at_ = next->first;
      break;
    }
  }
  if (!any_ran) return true;

  last_active_ = moment.now;
  if (!list_.refresh() || must_scan || moment.now >= scan_due_) scan(moment.now);
  return resume_at_ == 0;
}

void PythonProcess::move_stacks(const StackTable& from, StackCopier& copier, StackTable& to) {
  for (auto& [tid, thread] : threads_) thread.move_stack(from, copier, to);
}

ThreadState PythonProcess::state_of(const PythonThread& thread) const {
  return {.stack = thread.stack(),
          .run_state = thread.task().state(),
          .holds_gil = thread.handle().state != 0 && list_.holds_gil(thread.handle()),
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
  list_.refresh();
  is_gone_ = entries.empty();
  scan_due_ = now + std::clamp(now - found_, 50 * kMillisecond, kLongestScanInterval);
  last_active_ = now;
  for (auto& [tid, thread] : threads_) {
    if (!std::ranges::binary_search(entries, tid, {}, &ThreadList::Entry::tid)) thread.bind({});
  }
  for (const auto& [handle, tid] : entries) {
    threads_.try_emplace(tid, runtime_, codes_, tid, now).first->second.bind(handle);
  }
}

}  // namespace rv::python
