#include "outputs/progress_line.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "model/format.hpp"
#include "os/clock.hpp"
#include "os/file.hpp"
#include "store/attempts.hpp"
#include "store/read_progress.hpp"

namespace rv {
namespace {

constexpr Nanos kQuietStart = 500 * kMillisecond;
constexpr Nanos kRedrawEvery = 100 * kMillisecond;

std::size_t columns_drawn = 0;

// Carriage returns and spaces work on every terminal.
void draw(std::string text) {
  // A line that wraps could not be taken back.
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
  // The last tasks' recordings, which would erase it, may be missing.
  std::atexit([] { draw(""); });
  observe_reads([due = monotonic_now() + kQuietStart](const RecordingPath& path,
                                                      std::optional<double> share) mutable {
    const Seat seat = Seat::of(path);
    const bool is_numbered = !seat.is_self_numbered && seat.tasks > 0;
    // Erased after each of a thousand tasks, it would only flicker.
    if (!share) return is_numbered && seat.task + 2 < seat.tasks ? void() : draw("");
    const Nanos now = monotonic_now();
    if (now < due) return;
    due = now + kRedrawEvery;
    if (is_in_background()) return;
    const std::string where = is_numbered ? format(", task {} of {}", seat.task + 1, seat.tasks)
                                          : " on " + safe_file_name(seat.host);
    draw(format("runvitals: reading attempt {}{}: {:.0f}%", path.attempt, where,
                100 * (is_numbered ? (seat.task + *share) / seat.tasks : *share)));
  });
}

void end_read_progress() {
  draw("");
  observe_reads({});
}

}  // namespace rv
