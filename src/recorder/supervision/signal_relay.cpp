#include "recorder/supervision/signal_relay.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "model/error.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"
#include "os/process_stat.hpp"
#include "os/signal_set.hpp"
#include "os/wait.hpp"
#include "probes/linux/processes/proc_parsers.hpp"
#include "recorder/supervision/helper_process.hpp"

namespace rv {
namespace {

using enum ReceivedSignal::Receiver;
using StopOrigin = SharedJobState::StopOrigin;

// A scheduler signals processes one after another, so it takes a while to know whom it has reached.
constexpr Nanos kSendersDelay = 100 * kMillisecond;
constexpr Nanos kSlowestSender = kSecond;
// A shell gives the terminal to the supervisor's group without a signal, as `fg` does after `bg`.
constexpr Nanos kTerminalPeriod = 200 * kMillisecond;

void discard_pending(int signal) {
  const sigset_t set = only_signal(signal);
  const timespec no_wait{};
  sigtimedwait(&set, nullptr, &no_wait);
}

void deliver_pending(int signal) {
  const sigset_t set = only_signal(signal);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

bool is_claim_to_terminal(int signal) {
  return signal == SIGTTIN || signal == SIGTTOU;
}

void send_to_children_of(int parent, int signal) {
  const std::string tasks = format("/proc/{}/task", parent);
  for (const std::string& task : list_directory(tasks).value_or(std::vector<std::string>())) {
    for (const int child :
         parse_pids(read_file(format("{}/{}/children", tasks, task)).value_or("")))
      kill(child, signal);
  }
}

}  // namespace

Nanos SignalRelay::Delivery::due() const {
  return first.code == SI_KERNEL ? time : time + kSendersDelay;
}

SignalRelay::SignalRelay(Forwarding forwarding, const JobGroup& group, Witnesses* witnesses,
                         SharedJobState& job_state)
    : forwarding_(forwarding),
      group_(group),
      witnesses_(witnesses),
      job_state_(job_state),
      job_(job_state.job) {
  const sigset_t all = all_signals();
  signals_ = Fd(signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals_) throw Error("cannot watch signals: " + error_text(errno));
}

bool SignalRelay::wait(const Fd& other, Nanos deadline) const {
  const auto [inner, outer] =
      witnesses_ != nullptr ? witnesses_->descriptors() : std::array{-1, -1};
  if (job_state_.stop_signal != 0 && next_due() == kForever) return false;
  if (group_.has_terminal() && !group_.is_in_foreground(job_))
    deadline = std::min(deadline, monotonic_now() + kTerminalPeriod);
  return wait_readable(std::array{other.get(), signals_.get(), inner, outer},
                       std::min(deadline, next_due()))[0];
}

void SignalRelay::relay(int recorder) {
  recorder_ = recorder;
  // A stop that comes later waits for the next call, since its cause has not been collected.
  const bool has_job_stopped = job_state_.stop_signal != 0;
  collect(/*wait=*/has_job_stopped);
  if (!pipeline_has_terminal_) group_.give_terminal_to_job(job_);
  settle_due();
  if (has_job_stopped && next_due() == kForever) stop_with_job();
}

void SignalRelay::finish() {
  if (witnesses_ == nullptr) return;
  // What ended the job may have to reach the rest of its pipeline, or of its group.
  if (group_.is_own()) {
    collect(/*wait=*/true);
    // No further reports are awaited, or a stream of signals would keep this process alive.
    const bool is_pending = next_due() != kForever;
    if (is_pending) poll_until({}, deliveries_.back().due());
    settle_due();
  }
  witnesses_->end();
}

void SignalRelay::collect(bool wait) {
  if (witnesses_ != nullptr) {
    for (const ReceivedSignal& received : witnesses_->take_reports(wait)) note(received);
  }
  for (const ReceivedSignal& received : read_signals(signals_, kSupervisor)) note(received);
}

void SignalRelay::note(const ReceivedSignal& received) {
  const int signal = received.signal;
  if (received.receiver == kSupervisor && signal == SIGCONT) {
    auto mirrored = StopOrigin::Job;
    job_state_.stop_origin.compare_exchange_strong(mirrored, StopOrigin::None);
  }
  const bool is_our_own =
      received.sender == getpid() || (received.sender != 0 && received.sender == recorder_);
  if (signal == SIGCHLD || is_our_own) return;
  if (received.receiver == kSupervisor) job_state_.note_signal(signal);
  if (forwarding_ == Forwarding::Always) send_to_job(received);
  if (forwarding_ != Forwarding::Auto) return;

  const Nanos now = monotonic_now();
  // Once the job is known to have a signal, the copies that come late must not be passed on.
  std::erase_if(deliveries_, [&](const Delivery& one) {
    return one.is_settled &&
           ((one.receivers & kInnerWitness) == 0 || one.time < now - kSlowestSender);
  });
  // As in the kernel, SIGCONT cancels a stop that is pending. A witness may never have seen that.
  std::erase_if(deliveries_, [&](const Delivery& one) {
    return signal == SIGCONT &&
           (one.first.signal == SIGTSTP || is_claim_to_terminal(one.first.signal));
  });
  const auto known = std::ranges::find_if(deliveries_, [&](const Delivery& one) {
    return one.first.signal == signal && one.first.sender == received.sender &&
           (one.receivers & received.receiver) == 0 &&
           (!one.is_settled || received.code != SI_KERNEL);
  });
  Delivery& delivery =
      known != deliveries_.end() ? *known : deliveries_.emplace_back(Delivery{received, now});
  delivery.receivers |= received.receiver;
}

Nanos SignalRelay::next_due() const {
  Nanos due = kForever;
  for (const Delivery& one : deliveries_) {
    if (!one.is_settled) due = std::min(due, one.due());
  }
  return due;
}

void SignalRelay::settle_due() {
  const Nanos now = monotonic_now();
  if (next_due() > now) return;
  collect(/*wait=*/true);
  for (Delivery& one : deliveries_) {
    if (one.due() <= now && !std::exchange(one.is_settled, true)) settle(one);
  }
}

void SignalRelay::settle(const Delivery& delivery) {
  const int signal = delivery.first.signal;
  const auto reached = [&](unsigned receiver) { return (delivery.receivers & receiver) != 0; };
  const bool reached_recorder =
      job_state_.take_recorders_signal(signal, delivery.time - kSendersDelay);
  auto from_supervisor = StopOrigin::Supervisor;
  const bool ends_forwarded_stop =
      signal == SIGCONT && reached(kSupervisor) &&
      job_state_.stop_origin.compare_exchange_strong(from_supervisor, StopOrigin::None);
  if (settle_claim_to_terminal(delivery)) return;

  if (reached(kInnerWitness) && !ends_forwarded_stop) {
    // One that was sent to the job's group would have reached the rest of its pipeline too.
    if (delivery.receivers == kInnerWitness && group_.is_own() && witnesses_->has_outer())
      kill(0, signal);
    return;
  }
  const bool has_job = job_state_.wait_status == SharedJobState::kUnknown;
  if (reached(kOuterWitness) && reached_recorder && witnesses_->has_inner()) {
    // It was sent to the supervisor's children, as by `pkill -P`.
    if (has_job) send_to_children_of(job_, signal);
  } else if (reached(kOuterWitness) && reached(kSupervisor)) {
    // It was sent to the supervisor's group or, if the recorder has it too, to every process.
    if (group_.is_own() && !reached_recorder) kill(-job_, signal);
    if (group_.is_own() || !witnesses_->has_inner()) return;
  }
  if (has_job && reached(kSupervisor) && !is_repeat(delivery)) send_to_job(delivery.first);
}

// `timeout` signals its child and then the whole group. A job alone sees the two merge into one.
bool SignalRelay::is_repeat(const Delivery& delivery) const {
  const ReceivedSignal& received = delivery.first;
  return received.signal < SIGRTMIN && delivery.receivers == kSupervisor &&
         std::ranges::any_of(
             deliveries_,
             [&](const Delivery& other) {
               return other.first.signal == received.signal &&
                      other.first.sender == received.sender &&
                      (other.receivers & kOuterWitness) != 0 &&
                      std::abs(other.time - delivery.time) < kSendersDelay / 4;
             });
}

// The kernel stops a group that uses the terminal while the other one has it. Alone, the two would
// be one group, so the terminal is handed over and the group goes on.
bool SignalRelay::settle_claim_to_terminal(const Delivery& delivery) {
  if (!is_claim_to_terminal(delivery.first.signal) || delivery.first.code != SI_KERNEL)
    return false;
  if (!group_.is_in_foreground(job_) && !group_.is_in_foreground(getpid())) return false;
  pipeline_has_terminal_ = (delivery.receivers & kInnerWitness) == 0;
  if (pipeline_has_terminal_) {
    group_.take_terminal_from_job(job_);
  } else {
    group_.give_terminal_to_job(job_);
  }
  kill(pipeline_has_terminal_ ? 0 : -job_, SIGCONT);
  return true;
}

void SignalRelay::send_to_job(const ReceivedSignal& received) const {
  if (received.code == SI_QUEUE) {
    sigqueue(job_, received.signal, {.sival_int = received.value});
  } else {
    kill(job_, received.signal);
  }
}

// Stops this process with the signal that stopped the job, so that the shell sees the stop.
void SignalRelay::stop_with_job() {
  const int signal = job_state_.stop_signal;
  if (signal == 0) return;
  // The job may just have been given the terminal, and continued.
  if (is_claim_to_terminal(signal) && !is_stopped(job_)) {
    job_state_.stop_signal = 0;
    return;
  }
  job_state_.stop_origin = StopOrigin::Job;
  if (signal != SIGSTOP) {
    // Send the signal while it is blocked, and then read the shared state again. When the job
    // continues, the recorder clears that state and then sends SIGCONT, which cancels a pending
    // stop. So we cannot stay stopped while the job runs.
    std::signal(signal, SIG_DFL);
    kill(getpid(), signal);
  }
  if (job_state_.stop_signal.exchange(0) == 0) {
    discard_pending(signal);
  } else if (signal == SIGSTOP) {
    raise(SIGSTOP);
  } else {
    deliver_pending(signal);
  }
  job_state_.stop_origin = StopOrigin::None;
}

int end_like(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return WEXITSTATUS(wait_status);
  const int signal = WTERMSIG(wait_status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  kill(getpid(), signal);
  deliver_pending(signal);
  // This is reached in a container's first process, which cannot be killed from inside.
  return 128 + signal;
}

}  // namespace rv
