#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "model/format.hpp"
#include "os/clock.hpp"
#include "os/file.hpp"
#include "outputs/files/output_file.hpp"
#include "store/attempts.hpp"
#include "store/read_progress.hpp"

namespace rv {
namespace {

constexpr Nanos kFirstDrawAfter = 500 * kMillisecond;
constexpr Nanos kRedrawEvery = 100 * kMillisecond;

std::size_t columns_drawn = 0;

// Overwrites the line with carriage returns and spaces, which work on every terminal.
void draw(std::string text) {
  // A line that wraps could not be erased.
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    text.erase(0, text.size() - std::min<std::size_t>(text.size(), size.ws_col - 1));
  const std::size_t before = std::exchange(columns_drawn, text.size());
  if (before + text.size() > 0)
    write_all(STDERR_FILENO, format("\r{:{}}\r", text, std::max(before, text.size())));
}

bool is_in_background() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

}  // namespace

void show_read_progress() {
  if (isatty(STDERR_FILENO) == 0) return;
  // The line is erased after the last task is read, but that task's recording may be missing.
  std::atexit([] { draw(""); });
  observe_reads([next_draw = monotonic_now() + kFirstDrawAfter](
                    const RecordingPath& path, std::optional<double> share) mutable {
    const WriterName writer = WriterName::of(path);
    const bool is_numbered = !writer.is_self_numbered && writer.tasks > 0;
    // No share means that the read is done. Erasing the line after every task would flicker.
    if (!share) return is_numbered && writer.task + 2 < writer.tasks ? void() : draw("");
    const Nanos now = monotonic_now();
    if (now < next_draw) return;
    next_draw = now + kRedrawEvery;
    if (is_in_background()) return;
    const std::string where = is_numbered ? format(", task {} of {}", writer.task + 1, writer.tasks)
                                          : " on " + safe_file_name(writer.host);
    draw(format("runvitals: reading attempt {}{}: {:.0f}%", path.attempt, where,
                100 * (is_numbered ? (writer.task + *share) / writer.tasks : *share)));
  });
}

void end_read_progress() {
  draw("");
  observe_reads({});
}

}  // namespace rv
