#include "recorder/supervision/witness.hpp"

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
constexpr Nanos kAnswerPatience = kSecond;
constexpr Nanos kSightingLife = kSecond;

}  // namespace

Witness::Witness(const std::vector<std::string>& command, JobBoard& board)
    : arguments_(join(command, std::string(1, '\0'))), board_(board) {
  start();
}

Witness::~Witness() {
  const int pid = board_.witness.exchange(0);
  if (pid > 0 && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
}

void Witness::start() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot open a socket: " + error_text(errno));
  }
  socket_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  board_.witness = fork_helper([&] {
    become_helper("rv-witness", arguments_, {theirs.get()});
    close(STDERR_FILENO);
    return report_signals(theirs);
  });
}

int Witness::report_signals(const Fd& supervisor) {
  const sigset_t all = all_signals();
  const Fd signals(signalfd(-1, &all, SFD_NONBLOCK));
  const auto report = [&](const Sighting& sighting) {
    send(supervisor.get(), &sighting, sizeof sighting, MSG_DONTWAIT | MSG_NOSIGNAL);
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

std::optional<Witness::Sighting> Witness::receive(Nanos deadline) {
  Sighting sighting;
  if (!wait_readable(socket_, deadline)) return std::nullopt;
  if (read(socket_.get(), &sighting, sizeof sighting) != sizeof sighting) return std::nullopt;
  return sighting;
}

bool Witness::also_received(int signal, int sender) {
  const Nanos now = monotonic_now();
  const auto is_stale = [&](const Sighting& sighting) {
    return sighting.time < now - kSightingLife;
  };
  const auto matches = [&](const Sighting& sighting) {
    return sighting.signal == signal && sighting.sender == sender && !is_stale(sighting);
  };
  std::erase_if(unmatched_, is_stale);
  if (const auto seen = std::ranges::find_if(unmatched_, matches); seen != unmatched_.end()) {
    unmatched_.erase(seen);
    return true;
  }

  // On a busy host the witness may not have run yet, so its silence proves nothing: it is asked.
  std::optional<Nanos> asked;
  while (true) {
    const auto sighting = receive(asked ? *asked + kAnswerPatience : now + kSendersDelay);
    if (!sighting && asked) return false;
    if (!sighting) {
      asked = monotonic_now();
      send(socket_.get(), "?", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    } else if (matches(*sighting)) {
      return true;
    } else if (sighting->signal != 0) {
      unmatched_.push_back(*sighting);
    } else if (asked && sighting->time >= *asked) {
      return false;
    }
  }
}

void Witness::note_exit(int pid) {
  if (pid != board_.witness) return;
  board_.witness = 0;
  try {
    start();
  } catch (const Error&) {
    // With no witness every signal is forwarded.
    socket_.close();
  }
}

}  // namespace rv
