#include "recorder/supervision/witnesses.hpp"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <functional>

#include "model/error.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "os/process_stat.hpp"
#include "os/signal_set.hpp"
#include "os/wait.hpp"
#include "recorder/supervision/helper_process.hpp"

namespace rv {
namespace {

constexpr Nanos kAnswerTimeout = kSecond;
constexpr Nanos kPollingPeriod = 200 * kMillisecond;
// Only its parent is told when a process stops, so the supervisor is polled for the whole run.
constexpr Nanos kStopPollingPeriod = 500 * kMillisecond;
// Whoever kills all of runvitals' processes, and not the job, has done so within this time.
constexpr Nanos kTimeToKillAll = 100 * kMillisecond;

constexpr const char* kName = "rv-witness";
constexpr char kCatchUp = '?';
constexpr char kLeaveGroup = '-';
constexpr char kDropCommand = '.';

bool has_ended(int pid) {
  const auto stat = read_process_stat(pid);
  return !stat || stat->has_exited();
}

bool has_members(int group) {
  return kill(-group, 0) == 0 || errno != ESRCH;
}

// A container's first process may never reap, so zombies do not count. `known` is tried first.
bool has_living_member(int group, int& known) {
  const auto is_member = [&](int pid) { return getpgid(pid) == group && !has_ended(pid); };
  if (known != 0 && is_member(known)) return true;
  if (!has_members(group)) return false;
  return std::ranges::any_of(visible_pids(), [&](int pid) {
    known = pid;
    return is_member(pid);
  });
}

// Tells whether a process is stopped. It must run to stop or to go on, so its CPU clock shows when
// its file needs reading.
class StopWatcher {
 public:
  explicit StopWatcher(int pid) : pid_(pid) {}

  bool is_stopped_now() {
    const Nanos clock = process_cpu_time(pid_).value_or(0);
    // A sandbox's clock moves in steps too coarse to show it.
    const bool is_coarse = clock % kMillisecond == 0;
    if (std::exchange(clock_, clock) != clock || is_coarse || is_stopped_)
      is_stopped_ = is_stopped(pid_);
    return is_stopped_;
  }

 private:
  int pid_;
  Nanos clock_ = 0;
  bool is_stopped_ = false;
};

Fd become_witness(const std::string& arguments, const Fd& supervisor) {
  become_helper(kName, arguments, {supervisor.get()});
  close(STDERR_FILENO);
  const sigset_t all = all_signals();
  return Fd(signalfd(-1, &all, SFD_NONBLOCK));
}

// Reports signals until the supervisor has gone. `on_wake` gets each batch first, and is also
// called at least once a period.
void report_signals(const Fd& supervisor, const Fd& signals, ReceivedSignal::Receiver receiver,
                    Nanos period, const std::function<void(std::span<ReceivedSignal>)>& on_wake) {
  const auto report = [&](const ReceivedSignal& received) {
    send(supervisor.get(), &received, sizeof received, MSG_DONTWAIT | MSG_NOSIGNAL);
  };
  while (true) {
    const bool is_asked =
        wait_readable(std::array{supervisor.get(), signals.get()},
                      period == kForever ? kForever : monotonic_now() + period)[0];
    char request = 0;
    if (is_asked && read(supervisor.get(), &request, 1) <= 0) return;
    std::vector<ReceivedSignal> received = read_signals(signals, receiver);
    on_wake(received);
    for (const ReceivedSignal& one : received) report(one);
    if (request == kLeaveGroup) setpgid(0, 0);
    // Whoever waits for the job's command line to go, as with `pgrep -f`, must not find it here.
    if (request == kLeaveGroup || request == kDropCommand) set_title(kName, "");
    if (is_asked) report({});
  }
}

}  // namespace

std::vector<ReceivedSignal> read_signals(const Fd& signals, ReceivedSignal::Receiver receiver) {
  std::vector<ReceivedSignal> received;
  for (signalfd_siginfo info{}; read(signals.get(), &info, sizeof info) > 0;) {
    received.push_back({receiver, static_cast<int>(info.ssi_signo), static_cast<int>(info.ssi_pid),
                        info.ssi_code, info.ssi_int});
  }
  return received;
}

Witnesses::Link::Link(std::atomic<int>& process) : pid(process) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot open a socket: " + error_text(errno));
  }
  ours = Fd(ends[0]);
  theirs = Fd(ends[1]);
}

bool Witnesses::Link::receive(std::vector<ReceivedSignal>& reports) {
  bool is_answered = false;
  while (ours) {
    ReceivedSignal received;
    const ssize_t size = recv(ours.get(), &received, sizeof received, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return is_answered;
    if (size <= 0) {
      ours.close();
      pid = 0;
    } else if (received.signal == 0) {
      is_answered = true;
    } else {
      reports.push_back(received);
    }
  }
  return true;
}

void Witnesses::Link::ask(char request, std::vector<ReceivedSignal>& reports) {
  receive(reports);
  if (!ours || is_stopped(pid)) return;
  send(ours.get(), &request, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  const Nanos deadline = monotonic_now() + kAnswerTimeout;
  while (!receive(reports) && wait_readable(ours, deadline)) {
  }
}

Witnesses::Witnesses(const std::vector<std::string>& command, const JobGroup& group,
                     SharedJobState& job_state)
    : arguments_(join(command, std::string(1, '\0'))),
      group_(group),
      job_state_(job_state),
      inner_(job_state.inner_witness),
      outer_(job_state.outer_witness) {}

void Witnesses::start_inner(int job) {
  inner_.pid = fork_helper([&] { return run_inner(job); });
  if (group_.is_own()) setpgid(inner_.pid, job);
}

void Witnesses::start_outer() {
  inner_.theirs.close();
  outer_.pid = fork_helper([&] { return run_outer(); });
  outer_.theirs.close();
}

int Witnesses::run_inner(int job) const {
  const Fd signals = become_witness(arguments_, inner_.theirs);
  int parent = getppid();
  bool was_stopped = false;
  StopWatcher supervisor(job_state_.supervisor);
  const auto on_wake = [&](std::span<ReceivedSignal> received) {
    parent = getppid();
    for (const ReceivedSignal& one : received) {
      // The supervisor may be continued a moment after this process.
      was_stopped |= one.signal == SIGCONT;
      // The job may end before the supervisor hears of Ctrl-C.
      if (one.code == SI_KERNEL) job_state_.note_signal(one.signal);
    }
    const bool is_stopped_now = supervisor.is_stopped_now();
    if (std::exchange(was_stopped, is_stopped_now) || !is_stopped_now ||
        job_state_.stop_origin != SharedJobState::StopOrigin::None ||
        job_state_.wait_status != SharedJobState::kUnknown) {
      return;
    }
    job_state_.stop_origin = SharedJobState::StopOrigin::Supervisor;
    kill(group_.is_own() && is_stopped(outer_.pid) ? -job : job, SIGSTOP);
  };
  report_signals(inner_.theirs, signals, ReceivedSignal::kInnerWitness, kStopPollingPeriod,
                 on_wake);
  const int outer = outer_.pid;
  if (!group_.is_own() || outer == 0 || chdir("/") != 0) return 0;

  // The outer witness is killed when the supervisor's group is. The recorder is not in that group,
  // so if it has been killed too, the job was not meant.
  setpgid(0, 0);
  poll_until({}, monotonic_now() + kTimeToKillAll);
  if (has_ended(outer) && parent != job_state_.supervisor && getppid() != parent) return 0;
  while (!has_ended(outer)) poll_until({}, monotonic_now() + kPollingPeriod);
  poll_until({}, monotonic_now() + kTimeToKillAll / 10);
  if (!job_state_.has_group_ended) kill(-job, SIGKILL);
  return 0;
}

int Witnesses::run_outer() const {
  const Fd signals = become_witness(arguments_, outer_.theirs);
  report_signals(outer_.theirs, signals, ReceivedSignal::kOuterWitness, kForever, [](auto) {});
  if (!group_.is_own()) return 0;
  // Whoever started the job may still signal its group, to end what is left of it.
  const int job = job_state_.job;
  const bool has_moved = chdir("/") == 0;
  for (int member = 0; has_moved && has_living_member(job, member);) {
    wait_readable(signals, monotonic_now() + kPollingPeriod);
    for (const ReceivedSignal& one : read_signals(signals, ReceivedSignal::kOuterWitness)) {
      if (one.sender != job_state_.supervisor) kill(-job, one.signal);
    }
  }
  job_state_.has_group_ended = true;
  return 0;
}

std::vector<ReceivedSignal> Witnesses::take_reports(bool wait) {
  std::vector<ReceivedSignal> reports;
  for (Link* link : {&inner_, &outer_}) {
    if (wait) link->ask(kCatchUp, reports);
    link->receive(reports);
  }
  return reports;
}

void Witnesses::end() {
  std::vector<ReceivedSignal> ignored;
  if (group_.is_own() && has_inner() && has_outer() && !is_stopped(inner_.pid)) {
    inner_.ask(kLeaveGroup, ignored);
    if (has_members(job_state_.job)) return outer_.ask(kDropCommand, ignored);
  }
  for (Link* link : {&inner_, &outer_}) {
    link->receive(ignored);
    const int pid = link->pid.exchange(0);
    if (pid > 0 && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
  }
}

}  // namespace rv
