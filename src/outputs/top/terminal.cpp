#include "outputs/top/terminal.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/wait.hpp"
#include "outputs/text/layout.hpp"

namespace rv::top {
namespace {

using Key = Terminal::Key;

// Switches to the alternate screen and hides the cursor. It also turns off wrapping, in case a
// character is wider than expected.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[m\x1b[?7h\x1b[?25h\x1b[?1049l";

constexpr std::array kSignals{SIGINT,  SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU,
                              SIGABRT, SIGSEGV, SIGBUS, SIGFPE,  SIGTSTP, SIGCONT, SIGWINCH};

constexpr auto kKeys = std::to_array<std::pair<std::string_view, Key>>({
    {"q", Key::Quit},         {"Q", Key::Quit},      {"\x03", Key::Quit},
    {"\x1b[A", Key::Up},      {"\x1bOA", Key::Up},   {"k", Key::Up},
    {"\x1b[B", Key::Down},    {"\x1bOB", Key::Down}, {"j", Key::Down},
    {"\x1b[5~", Key::PageUp}, {"b", Key::PageUp},    {"\x1b[6~", Key::PageDown},
    {" ", Key::PageDown},     {"\x1b[H", Key::Home}, {"\x1bOH", Key::Home},
    {"\x1b[1~", Key::Home},   {"\x1b[F", Key::End},  {"\x1bOF", Key::End},
    {"\x1b[4~", Key::End},
});

// What the signal handler needs. It acts at once, as the main loop may be waiting for a slow disk.
struct {
  int keyboard = -1;
  int redraw = -1;
  termios usual{};
  volatile std::sig_atomic_t is_entered = 0;
} state;

void send(std::string_view escapes) {
  [[maybe_unused]] const ssize_t written = write(STDOUT_FILENO, escapes.data(), escapes.size());
}

void enter() {
  termios keys = state.usual;
  keys.c_lflag &= ~(ICANON | ECHO);
  keys.c_cc[VMIN] = 1;
  keys.c_cc[VTIME] = 0;
  tcsetattr(state.keyboard, TCSANOW, &keys);
  state.is_entered = 1;
  send(kEnter);
}

void leave() {
  if (state.is_entered == 0) return;
  send(kLeave);
  tcsetattr(state.keyboard, TCSAFLUSH, &state.usual);
  state.is_entered = 0;
}

// A background process must leave the terminal to the shell.
void wait_for_foreground() {
  for (pid_t owner = 0; (owner = tcgetpgrp(STDOUT_FILENO)) > 0 && owner != getpgrp();)
    raise(SIGSTOP);
}

void on_signal(int number) {
  const int error = errno;
  if (number == SIGTSTP) {
    leave();
    raise(SIGSTOP);
  } else if (number != SIGCONT && number != SIGWINCH) {
    leave();
    if (number == SIGINT) _exit(0);
    signal(number, SIG_DFL);
    raise(number);
  }
  eventfd_write(state.redraw, 1);
  errno = error;
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string locale = to_lower(variable(name));
    if (!locale.empty()) return locale.find("utf") != std::string::npos;
  }
  return false;
}

std::vector<Key> parse_keys(std::string_view typed) {
  std::vector<Key> keys;
  while (!typed.empty()) {
    const auto* known =
        std::ranges::find_if(kKeys, [&](const auto& key) { return typed.starts_with(key.first); });
    if (known != kKeys.end()) keys.push_back(known->second);
    // An unknown function key is skipped whole, or the Q that ends F2 would quit.
    const std::size_t unknown =
        typed.starts_with("\x1bO") ? std::min<std::size_t>(typed.size(), 3) : 1;
    typed.remove_prefix(known == kKeys.end() ? unknown : known->first.size());
  }
  return keys;
}

}  // namespace

bool has_screen() {
  return isatty(STDOUT_FILENO) != 0 && variable("TERM") != "dumb";
}

Screen current_screen() {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  // A serial line, or a container's terminal, may say 0 by 0.
  if (size.ws_col == 0) size.ws_col = isatty(STDOUT_FILENO) == 0 ? kPageWidth : 80;
  if (size.ws_row == 0) size.ws_row = 24;
  return {size.ws_col, size.ws_row, locale_is_utf8(), has_screen(), variable("NO_COLOR").empty()};
}

Terminal::Terminal() {
  state.redraw = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (state.redraw < 0) throw Error("cannot watch the terminal: " + error_text(errno));
  state.keyboard = isatty(STDIN_FILENO) != 0 ? dup(STDIN_FILENO) : open("/dev/tty", O_RDONLY);
  wait_for_foreground();
  tcgetattr(state.keyboard, &state.usual);
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int number : kSignals) sigaction(number, &action, nullptr);
}

Terminal::~Terminal() {
  leave();
  for (const int number : kSignals) signal(number, SIG_DFL);
  close(state.redraw);
  close(state.keyboard);
}

bool Terminal::draw(const std::vector<std::string>& rows) {
  if (state.is_entered == 0) {
    wait_for_foreground();
    enter();
    drawn_.clear();
  }
  std::string changes;
  if (drawn_.size() != rows.size()) {
    drawn_.assign(rows.size(), "");
    changes = "\x1b[2J";
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] != drawn_[i]) changes += format("\x1b[{}H\x1b[K{}", i + 1, rows[i]);
  }
  drawn_ = rows;
  return write_all(STDOUT_FILENO, changes);
}

std::vector<Key> Terminal::wait_for_keys(Nanos deadline) {
  const auto [has_keys, must_redraw] =
      wait_readable(std::array{state.keyboard, state.redraw}, deadline);
  if (eventfd_t count = 0; must_redraw && eventfd_read(state.redraw, &count) == 0) drawn_.clear();
  if (!has_keys || state.is_entered == 0) return {};
  std::array<char, 256> typed{};
  const ssize_t size = read(state.keyboard, typed.data(), typed.size());
  if (size < 0 && errno == EAGAIN) return {};
  if (size <= 0) return {Key::Quit};
  return parse_keys({typed.data(), static_cast<std::size_t>(size)});
}

}  // namespace rv::top
