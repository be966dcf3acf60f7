#include "probes/python/task_watch.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "model/format.hpp"
#include "model/text.hpp"

namespace rv::python {
namespace {

// A running thread's counters move at least this often, on the slowest common scheduler tick.
constexpr Nanos kLongestTick = 12 * kMillisecond;

// Waking moves no counter until the thread gets a CPU. That wait is a share worth measuring only
// for a thread that wakes often.
constexpr Nanos kLightSleep = 100 * kMillisecond;

// Asking the kernel is a fifth of a round's cost. A thread releases the GIL before it sleeps, so
// one that holds it, and that the kernel lately counted as always runnable, is asked only this
// often.
constexpr Nanos kBusyPollInterval = 80 * kMillisecond;
constexpr Nanos kBusyWindow = 500 * kMillisecond;
constexpr double kBusyShare = 0.95;

// The kernel hands out the lowest free number, so a high one means that many are in use.
bool descriptors_are_plentiful(int newest) {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(newest) < limit.rlim_cur / 2;
}

}  // namespace

std::string_view ProcFile::read() {
  thread_local std::array<char, 256> buffer;
  const bool is_new = !file_;
  if (is_new) file_ = open_to_read(path_);
  if (!file_) return {};
  const ssize_t size = pread(file_.get(), buffer.data(), buffer.size(), 0);
  if (is_new && !descriptors_are_plentiful(file_.get())) file_.close();
  return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

RunState WaitLedger::label_runnable(Nanos span, bool starved) {
  // A debt is not carried far, or it would be paid in an unrelated function.
  const Nanos limit = std::max(4 * span, 200 * kMillisecond);
  unexplained_ = std::clamp(unexplained_, -limit, limit);
  if (!starved && unexplained_ <= span / 2) return RunState::Running;
  unexplained_ -= span;
  return RunState::WaitingForCpu;
}

TaskWatch::TaskWatch(int pid, int tid)
    : schedstat_(format("/proc/{}/task/{}/schedstat", pid, tid)),
      stat_(format("/proc/{}/task/{}/stat", pid, tid)) {}

TaskWatch::Change TaskWatch::poll(Nanos now, Nanos span, bool holds_gil) {
  if (holds_gil && is_busy_ && now - asked_ < kBusyPollInterval) {
    state_ = ledger_.label_runnable(span, false);
    return Change::Moved;
  }

  asked_ = now;
  const auto counters = read_counters();
  const bool stood_still = counters && counters == counters_;
  const bool slept_on = stood_still && !is_runnable();
  if (slept_on && now - counters_moved_ > kLightSleep) return Change::None;
  if (counters && counters_) ledger_.add_wait(counters->waited - counters_->waited);
  if (!stood_still) counters_moved_ = now;
  // Getting a CPU moves the counters at once, so a thread that was waiting for one still is.
  is_starved_ = stood_still && (slept_on || is_starved_ || now - counters_moved_ > kLongestTick);
  counters_ = counters;
  judge_busyness(now);

  const std::string_view stat = stat_.read();
  const std::size_t open = stat.find('(');
  const std::size_t close = stat.rfind(')');
  if (open >= close || close == std::string_view::npos || close + 2 >= stat.size()) {
    return Change::Ended;
  }
  name_ = stat.substr(open + 1, close - open - 1);
  switch (stat[close + 2]) {
    case 'Z':
    case 'X': return Change::Ended;
    case 'R': state_ = ledger_.label_runnable(span, is_starved_); break;
    case 'D': state_ = RunState::WaitingForDisk; break;
    default: state_ = RunState::Sleeping;
  }
  is_busy_ &= is_runnable();
  return slept_on && !is_runnable() ? Change::None : Change::Moved;
}

void TaskWatch::judge_busyness(Nanos now) {
  const Nanos window = now - window_began_;
  if (!counters_ || window < kBusyWindow) return;
  const Nanos runnable = counters_->ran + counters_->waited;
  is_busy_ = runnable - runnable_before_window_ >= kBusyShare * window;
  window_began_ = now;
  runnable_before_window_ = runnable;
}

std::optional<TaskWatch::Counters> TaskWatch::read_counters() {
  std::string_view text = schedstat_.read();
  const auto next = [&] { return parse_integer<std::int64_t>(take_word(text)).value_or(0); };
  const Counters counters{next(), next(), next()};
  // A kernel that does not keep these counters lacks the file, or shows zeros.
  if (counters.turns == 0) return std::nullopt;
  return counters;
}

}  // namespace rv::python
