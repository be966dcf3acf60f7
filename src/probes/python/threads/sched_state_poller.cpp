#include "probes/python/threads/sched_state_poller.hpp"

#include <algorithm>
#include <utility>

#include "model/text.hpp"

namespace rv::python {
namespace {

// A running thread's counters change at least this often, even with the slowest common scheduler
// tick.
constexpr Nanos kLongestTick = 12 * kMillisecond;

// A thread that has woken but has no CPU yet shows no change in its counters. That wait matters
// only for a thread that wakes often, so the state is read only if the thread ran within this time,
// and its sleep before that was short too. That length is known only to within a round.
constexpr Nanos kLightSleep = 100 * kMillisecond;
constexpr Nanos kLongestShortSleep = 150 * kMillisecond;

// Polling the kernel is a fifth of a round's cost. A thread releases the GIL before it sleeps, so a
// busy thread that holds the GIL is known to be runnable, and is polled only this often.
constexpr Nanos kBusyPollInterval = 80 * kMillisecond;
constexpr Nanos kBusyWindow = 500 * kMillisecond;
constexpr double kBusyShare = 0.95;

constexpr double kShareOfOftenWorking = 0.25;
constexpr Nanos kTimeToJudgeWork = kSecond;

}  // namespace

RunState CpuWaitLabeller::label_runnable(Nanos span, bool starved) {
  // The unlabelled waiting time is capped, or it would be charged much later to an unrelated
  // function.
  const Nanos limit = std::max(4 * span, 200 * kMillisecond);
  unexplained_ = std::clamp(unexplained_, -limit, limit);
  if (!starved && unexplained_ <= span / 2) return RunState::Running;
  unexplained_ -= span;
  return RunState::WaitingForCpu;
}

SchedStatePoller::SchedStatePoller(const std::string& folder)
    : schedstat_(folder + "/schedstat"), stat_(folder + "/stat") {}

SchedStatePoller::Change SchedStatePoller::poll(Nanos now, Nanos span, bool holds_gil) {
  if (holds_gil && is_busy_ && now - asked_ < kBusyPollInterval) {
    state_ = labeller_.label_runnable(span, false);
    return Change::Moved;
  }

  const Nanos since_asked = now - std::exchange(asked_, now);
  const auto counters = read_counters();
  const bool is_unchanged = counters && counters == counters_;
  const bool kept_sleeping = is_unchanged && !is_runnable();
  if (kept_sleeping && (!wakes_often_ || now - counters_moved_ > kLightSleep)) return Change::None;
  if (counters && counters_) labeller_.add_wait(counters->waited - counters_->waited);
  if (!is_unchanged) wakes_often_ = now - std::exchange(counters_moved_, now) < kLongestShortSleep;
  // Getting a CPU changes the counters at once, so if they are unchanged, a waiting thread is still
  // waiting.
  is_starved_ =
      is_unchanged && (kept_sleeping || is_starved_ || now - counters_moved_ > kLongestTick);
  if (counters && !counters_) {
    first_counted_ = now;
    runnable_at_first_ = counters->runnable();
  }
  const bool never_slept = counters && counters_ &&
                           counters->runnable() - counters_->runnable() >= kBusyShare * since_asked;
  counters_ = counters;
  update_is_busy(now);
  if (holds_gil && is_busy_ && never_slept) {
    state_ = labeller_.label_runnable(span, false);
    return Change::Moved;
  }

  const std::string_view stat = stat_.read().value_or("");
  const std::size_t open = stat.find('(');
  const std::size_t close = stat.rfind(')');
  if (open >= close || close == std::string_view::npos || close + 2 >= stat.size()) {
    return Change::Ended;
  }
  name_ = stat.substr(open + 1, close - open - 1);
  switch (stat[close + 2]) {
    case 'Z':
    case 'X': return Change::Ended;
    case 'R': state_ = labeller_.label_runnable(span, is_starved_); break;
    case 'D': state_ = RunState::WaitingForDisk; break;
    default: state_ = RunState::Sleeping;
  }
  is_busy_ &= is_runnable();
  return kept_sleeping && !is_runnable() ? Change::None : Change::Moved;
}

bool SchedStatePoller::works_often() const {
  const Nanos watched = asked_ - first_counted_;
  return counters_ && watched >= kTimeToJudgeWork &&
         counters_->runnable() - runnable_at_first_ >= kShareOfOftenWorking * watched;
}

void SchedStatePoller::update_is_busy(Nanos now) {
  const Nanos window = now - window_began_;
  if (!counters_ || window < kBusyWindow) return;
  const Nanos runnable = counters_->runnable();
  is_busy_ = runnable - runnable_before_window_ >= kBusyShare * window;
  window_began_ = now;
  runnable_before_window_ = runnable;
}

std::optional<SchedStatePoller::Counters> SchedStatePoller::read_counters() {
  std::string_view text = schedstat_.read().value_or("");
  const auto next = [&] { return parse_integer<std::int64_t>(take_word(text)).value_or(0); };
  const Counters counters{next(), next(), next()};
  // A kernel that does not keep these counters lacks the file, or shows zeros.
  if (counters.turns == 0) return std::nullopt;
  return counters;
}

}  // namespace rv::python
