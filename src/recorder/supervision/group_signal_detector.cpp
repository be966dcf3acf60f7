#include "recorder/supervision/group_signal_detector.hpp"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "model/error.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "os/wait.hpp"
#include "recorder/supervision/helper_process.hpp"

namespace rv {
namespace {

constexpr Nanos kSendersDelay = 100 * kMillisecond;
constexpr Nanos kAnswerTimeout = kSecond;
constexpr Nanos kReportLifetime = kSecond;

}  // namespace

GroupSignalDetector::GroupSignalDetector(const std::vector<std::string>& command,
                                         SharedJobState& job_state)
    : arguments_(join(command, std::string(1, '\0'))), job_state_(job_state) {
  start();
}

GroupSignalDetector::~GroupSignalDetector() {
  const int pid = job_state_.witness.exchange(0);
  if (pid > 0 && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
}

void GroupSignalDetector::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot open a socket: " + error_text(errno));
  }
  socket_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  job_state_.witness = fork_helper([&] {
    become_helper("rv-witness", arguments_, {theirs.get()});
    close(STDERR_FILENO);
    return report_signals(theirs);
  });
}

int GroupSignalDetector::report_signals(const Fd& supervisor) {
  const sigset_t all = all_signals();
  const Fd signals(signalfd(-1, &all, SFD_NONBLOCK));
  const auto report = [&](const ReceivedSignal& received) {
    send(supervisor.get(), &received, sizeof received, MSG_DONTWAIT | MSG_NOSIGNAL);
  };
  while (true) {
    const bool is_asked = wait_readable(std::array{supervisor.get(), signals.get()}, kForever)[0];
    for (signalfd_siginfo info{}; read(signals.get(), &info, sizeof info) > 0;) {
      if (info.ssi_code == SI_KERNEL) continue;
      report({static_cast<int>(info.ssi_signo), static_cast<int>(info.ssi_pid), monotonic_now()});
    }
    if (!is_asked) continue;
    if (char request = 0; read(supervisor.get(), &request, 1) <= 0) return 0;
    report({.time = monotonic_now()});
  }
}

std::optional<GroupSignalDetector::ReceivedSignal> GroupSignalDetector::receive(Nanos deadline) {
  ReceivedSignal received;
  if (!wait_readable(socket_, deadline)) return std::nullopt;
  if (read(socket_.get(), &received, sizeof received) != sizeof received) return std::nullopt;
  return received;
}

bool GroupSignalDetector::also_received(int signal, int sender) {
  const Nanos now = monotonic_now();
  const auto is_stale = [&](const ReceivedSignal& received) {
    return received.time < now - kReportLifetime;
  };
  const auto matches = [&](const ReceivedSignal& received) {
    return received.signal == signal && received.sender == sender && !is_stale(received);
  };
  std::erase_if(unmatched_, is_stale);
  if (const auto seen = std::ranges::find_if(unmatched_, matches); seen != unmatched_.end()) {
    unmatched_.erase(seen);
    return true;
  }

  // On a busy host the witness may not have run yet, so silence proves nothing. After a delay it is
  // queried, and its reply shows that it has reported every signal so far.
  std::optional<Nanos> asked;
  while (true) {
    const auto received = receive(asked ? *asked + kAnswerTimeout : now + kSendersDelay);
    if (!received && asked) return false;
    if (!received) {
      asked = monotonic_now();
      send(socket_.get(), "?", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    } else if (matches(*received)) {
      return true;
    } else if (received->signal != 0) {
      unmatched_.push_back(*received);
    } else if (asked && received->time >= *asked) {
      return false;
    }
  }
}

void GroupSignalDetector::note_exit(int pid) {
  if (pid != job_state_.witness) return;
  job_state_.witness = 0;
  try {
    start();
  } catch (const Error&) {
    // With no witness every signal is forwarded.
    socket_.close();
  }
}

}  // namespace rv
