#include "library/watcher_process.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "channel/sockets.hpp"
#include "library/spawn.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "os/process_stat.hpp"
#include "os/wait.hpp"

namespace rv::library {
namespace {

// The watcher may first have to wait for the NVIDIA driver to start.
constexpr Nanos kTimeToAccept = 20 * kSecond;
// This is a little longer than the watcher waits for its own helpers.
constexpr Nanos kTimeToEnd = 1900 * kMillisecond;

// The pids of this process's watchers, newest first. Yama lets a process name only one other that
// may read its memory, so the newest living watcher gets the permission.
std::array<std::atomic<int>, channel::kSlots> readers;

void allow_reader(int pid) {
  for (std::size_t i = readers.size() - 1; i > 0; --i) readers[i] = readers[i - 1].load();
  readers[0] = pid;
  prctl(PR_SET_PTRACER, pid);
}

void allow_newest_reader() {
  const auto* newest = std::ranges::find_if(readers, [](const auto& one) { return one != 0; });
  if (newest != readers.end()) prctl(PR_SET_PTRACER, newest->load());
}

// The permission is not inherited, so it is given again in each fork. Most workers are forks.
[[maybe_unused]] const int kAllowsAfterFork = pthread_atfork(nullptr, nullptr, allow_newest_reader);

void withdraw_reader(int pid) {
  if (std::count(readers.begin(), readers.end(), pid) == 0) return;
  for (auto& reader : readers) {
    if (reader == pid) reader = 0;
  }
  allow_newest_reader();
}

// Opens a socket pair, keeps one end in `ours`, and returns the watcher's end.
PrivateFd open_pair(int type, PrivateFd& ours) {
  std::array<int, 2> ends{};
  const bool is_open =
      socketpair(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) == 0;
  Fd kept = above_reserved_fds(Fd(is_open ? ends[0] : -1));
  Fd given = above_reserved_fds(Fd(is_open ? ends[1] : -1));
  if (!kept || !given) throw Error("cannot open a socket: " + error_text(errno));
  ours = PrivateFd(std::move(kept));
  return PrivateFd(std::move(given));
}

std::string flag_for(std::string name) {
  std::ranges::replace(name, '_', '-');
  return name == "gpus" ? "--job-gpus" : "--" + name;
}

// The program's errors name flags. This replaces a flag with the option name that the caller used.
std::string with_option_names(std::string text, const Options& options) {
  for (const auto& [name, value] : options) {
    const std::string flag = flag_for(name);
    if (text.starts_with(flag + ':')) text.replace(0, flag.size(), name);
  }
  return text;
}

}  // namespace

WatcherProcess::WatcherProcess(const char* purpose, const Options& options,
                               const std::vector<std::string>& flags) {
  std::vector<std::string> arguments{channel::kWatcherName, "watcher"};
  std::string root = std::to_string(getpid());
  for (const auto& [name, value] : options) {
    if (name == "pid") {
      root = value;
    } else if (name == "otlp" || value.starts_with('-')) {
      // In an argument of its own, such a value might not be taken for one.
      arguments.push_back(flag_for(name) + '=' + value);
    } else {
      arguments.insert(arguments.end(), {flag_for(name), value});
    }
  }
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  arguments.insert(arguments.end(), {"--", purpose, root});
  {
    const Fd nothing = above_reserved_fds(Fd(open("/dev/null", O_RDWR | O_CLOEXEC)));
    const PrivateFd messages = open_pair(SOCK_STREAM, messages_);
    const PrivateFd owner = open_pair(SOCK_SEQPACKET, owner_);
    const PrivateFd requests = open_pair(SOCK_SEQPACKET, requests_);
    pid_ =
        spawn_detached(find_program(), std::move(arguments),
                       {nothing.get(), nothing.get(), messages.get(), owner.get(), requests.get()});
  }
  try {
    await_reply();
  } catch (const UsageError& error) {
    throw UsageError(with_option_names(error.what(), options));
  }
}

std::string WatcherProcess::await_reply() {
  using Outcome = channel::WatcherReply::Outcome;
  const auto packet = channel::await_packet(owner_.get(), monotonic_now() + kTimeToAccept);
  const auto reply = packet ? packet->as<channel::WatcherReply>() : std::nullopt;
  std::string text(reply ? channel::text_of(reply->text) : "");
  if (reply && reply->outcome == Outcome::Ready) return text;
  end();
  if (!reply) {
    throw Error(format("{} did not answer; check that it is this library's version. {}",
                       find_program(), join(take_warnings(), " ")));
  }
  if (reply->outcome == Outcome::WrongCall) throw UsageError(text);
  throw Error(text);
}

void WatcherProcess::begin() {
  allow_reader(pid_);
  has_begun_ = true;
  channel::send(owner_.get(), channel::StartStopRequest{});
}

void WatcherProcess::end() {
  const int pid = std::exchange(pid_, 0);
  if (pid == 0 || generation_ != fork_generation()) return;
  if (has_begun_) channel::send(owner_.get(), channel::StartStopRequest{});
  shutdown(owner_.get(), SHUT_WR);
  const Nanos deadline = monotonic_now() + kTimeToEnd;
  while (read_messages() && wait_readable(std::array{messages_.get()}, deadline)[0]) {
  }
  // Only the watcher holds the socket's other end, so while that is open its pid has not been
  // reused.
  if (read_messages()) kill(pid, SIGKILL);
  withdraw_reader(pid);

  // If the job is PID 1 or a subreaper, the watcher has become its child and must be reaped.
  const Nanos reap_deadline = monotonic_now() + 100 * kMillisecond;
  for (auto stat = read_process_stat(pid);
       stat && stat->name == channel::kWatcherName && monotonic_now() < reap_deadline;
       stat = read_process_stat(pid)) {
    if (stat->has_exited()) {
      if (stat->parent_pid == getpid()) waitpid(pid, nullptr, WNOHANG);
      break;
    }
    poll_until({}, monotonic_now() + 100 * kMicrosecond);
  }
}

bool WatcherProcess::read_messages() {
  constexpr std::size_t kMostKept = 64 << 10;
  const std::scoped_lock lock(unread_mutex_);
  std::array<char, 4096> text{};
  ssize_t size = 0;
  while ((size = recv(messages_.get(), text.data(), text.size(), MSG_DONTWAIT)) > 0) {
    if (unread_.size() < kMostKept) unread_.append(text.data(), size);
  }
  return size < 0 && (errno == EAGAIN || errno == EINTR);
}

std::vector<std::string> WatcherProcess::take_warnings() {
  constexpr std::string_view kPrefix = "runvitals: ";
  read_messages();
  const std::scoped_lock lock(unread_mutex_);
  const std::size_t whole = unread_.rfind('\n') + 1;
  std::vector<std::string> lines;
  for (std::string_view line : split(std::string_view(unread_).substr(0, whole), '\n')) {
    if (line.starts_with(kPrefix)) line.remove_prefix(kPrefix.size());
    if (!line.empty()) lines.emplace_back(line);
  }
  unread_.erase(0, whole);
  return lines;
}

}  // namespace rv::library
