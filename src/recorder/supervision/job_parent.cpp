#include "recorder/supervision/job_parent.hpp"

#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/clock.hpp"
#include "os/wait.hpp"

namespace rv {
namespace {

Nanos to_nanos(timeval time) {
  return time.tv_sec * kSecond + time.tv_usec * kMicrosecond;
}

// The system call, unlike the library's function, gives the usage of a child that it leaves
// unreaped.
std::optional<FinalAccount> peek_at_exit(idtype_t which, int pid) {
  constexpr std::int64_t kBlock = 512;
  siginfo_t info{};
  rusage usage{};
  if (syscall(SYS_waitid, which, pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage) != 0 ||
      info.si_pid == 0) {
    return std::nullopt;
  }
  return FinalAccount{
      .pid = info.si_pid,
      .wait_status = info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : info.si_status,
      .usage = {.cpu_time = to_nanos(usage.ru_utime) + to_nanos(usage.ru_stime),
                .minor_faults = usage.ru_minflt,
                .major_faults = usage.ru_majflt,
                .read_bytes = usage.ru_inblock * kBlock,
                .written_bytes = usage.ru_oublock * kBlock},
      .peak_rss_bytes = usage.ru_maxrss * 1024};
}

std::int64_t own_peak_rss() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

}  // namespace

JobParent::JobParent(JobBoard& board) : board_(board), inherited_peak_(own_peak_rss()) {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  signals_ = Fd(signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC));
}

std::optional<int> JobParent::attend(const ExitHandler& on_exit) {
  // A flood of orphans must not keep the recorder from sampling.
  constexpr int kMostReapedAtOnce = 256;
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) > 0;) {
  }
  mirror_stops();
  for (int reaped = 0; reaped < kMostReapedAtOnce; ++reaped) {
    auto account = peek_at_exit(P_ALL, 0);
    if (!account) return std::nullopt;
    // The mark survives exec, so a small one may be that of the copy of us that ran the command.
    if (account->peak_rss_bytes <= 2 * inherited_peak_) account->peak_rss_bytes.reset();
    const bool is_job = account->pid == board_.job;
    if (is_job) {
      board_.wait_status = account->wait_status;
      board_.stop_signal = 0;
      wake_supervisor(job_is_stopped_ ? SIGCONT : SIGCHLD);
    }
    on_exit(*account);
    if (is_job) return account->wait_status;
    waitpid(account->pid, nullptr, WNOHANG);
  }
  raise(SIGCHLD);
  return std::nullopt;
}

void JobParent::attend_until_exit() {
  while (!attend([](const FinalAccount&) {})) wait_readable(signals_, monotonic_now() + kSecond);
}

void JobParent::mirror_stops() {
  siginfo_t info{};
  if (waitid(P_PID, board_.job, &info, WSTOPPED | WCONTINUED | WNOHANG) != 0 || info.si_pid == 0)
    return;
  job_is_stopped_ = info.si_code == CLD_STOPPED;
  if (job_is_stopped_ && info.si_status == SIGSTOP) return wake_supervisor(SIGSTOP);
  board_.stop_signal = job_is_stopped_ ? info.si_status : 0;
  wake_supervisor(job_is_stopped_ ? SIGCHLD : SIGCONT);
}

void JobParent::wake_supervisor(int signal) const {
  if (getppid() == board_.supervisor) kill(board_.supervisor, signal);
}

}  // namespace rv
