#include "recorder/supervision/signal_relay.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "model/error.hpp"
#include "model/run.hpp"
#include "os/clock.hpp"
#include "recorder/supervision/helper_process.hpp"

namespace rv {
namespace {

sigset_t only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

void discard_pending(int signal) {
  const sigset_t set = only(signal);
  const timespec no_wait{};
  sigtimedwait(&set, nullptr, &no_wait);
}

void deliver_pending(int signal) {
  const sigset_t set = only(signal);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

// Slurm is often told to warn of a time limit with SIGUSR1.
bool asks_to_end(int signal) {
  return signal == SIGTERM || signal == SIGINT || signal == SIGUSR1;
}

// Whether a terminal makes the kernel send this signal to a whole process group.
bool comes_to_group(int signal) {
  switch (signal) {
    case SIGINT:
    case SIGQUIT:
    case SIGTSTP:
    case SIGTTIN:
    case SIGTTOU:
    case SIGWINCH: return true;
    // When the terminal goes away, the kernel sends these only to the session's leader.
    case SIGHUP:
    case SIGCONT: return getsid(0) != getpid();
    default: return false;
  }
}

}  // namespace

SignalRelay::SignalRelay(Forwarding forwarding, const std::vector<std::string>& command,
                         SharedJobState& job_state)
    : forwarding_(forwarding), job_state_(job_state) {
  const sigset_t all = all_signals();
  signals_ = Fd(signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals_) throw Error("cannot watch signals: " + error_text(errno));
  if (forwarding == Forwarding::Auto) detector_.emplace(command, job_state);
}

void SignalRelay::relay(int job, int recorder) {
  signalfd_siginfo info{};
  if (read(signals_.get(), &info, sizeof info) <= 0) return;
  const auto signal = static_cast<int>(info.ssi_signo);
  const auto sender = static_cast<int>(info.ssi_pid);
  const bool is_our_own =
      signal == SIGCHLD || sender == getpid() || (sender != 0 && sender == recorder);
  if (is_our_own) return;
  const Nanos now = monotonic_now();
  // SIGUSR1 is only a warning, so a SIGTERM or SIGINT that follows it replaces it.
  const bool is_pending = job_state_.end_request != 0 && job_state_.end_request != SIGUSR1 &&
                          now <= job_state_.end_requested + kStopGracePeriod;
  if (asks_to_end(signal) && !is_pending) {
    job_state_.end_requested = now;
    job_state_.end_request = signal;
  }
  if (forwarding_ == Forwarding::Never) return;
  if (job_has_received(job, signal, info.ssi_code, sender)) return;
  if (info.ssi_code == SI_QUEUE) {
    sigqueue(job, signal, {.sival_int = info.ssi_int});
  } else {
    kill(job, signal);
  }
}

bool SignalRelay::job_has_received(int job, int signal, int code, int sender) {
  bool was_sent_widely = code == SI_KERNEL && comes_to_group(signal);
  if (code != SI_KERNEL && detector_ && detector_->also_received(signal, sender)) {
    was_sent_widely = true;
    // `timeout` signals its child and then the whole group. An unwrapped job would see the two
    // merge into one, so the second is discarded.
    if (signal < SIGRTMIN) discard_pending(signal);
  }
  // If we lead the process group and the job has moved to its own, it missed the group's signal.
  // Unwrapped, it would have been the leader and stayed in the group, so the signal is forwarded.
  const bool has_left_its_group = getpgrp() == getpid() && getpgid(job) != getpgrp();
  return was_sent_widely && !has_left_its_group;
}

void SignalRelay::note_exit(int pid) {
  if (detector_) detector_->note_exit(pid);
}

void stop_with_job(SharedJobState& job_state) {
  const int signal = job_state.stop_signal;
  if (signal == 0) return;
  if (signal != SIGSTOP) {
    // Send the signal while it is blocked, and then read the shared state again. When the job
    // continues, the recorder clears that state and then sends SIGCONT, which cancels a pending
    // stop. So we cannot stay stopped while the job runs.
    std::signal(signal, SIG_DFL);
    kill(getpid(), signal);
  }
  if (job_state.stop_signal.exchange(0) == 0) {
    discard_pending(signal);
  } else if (signal == SIGSTOP) {
    raise(SIGSTOP);
  } else {
    deliver_pending(signal);
  }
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
