#include "outputs/progress_line.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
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
  observe_reads([due = monotonic_now() + kQuietStart](const RecordingPath& path,
                                                      std::optional<double> share) mutable {
    if (!share) return draw("");
    const Nanos now = monotonic_now();
    if (now < due) return;
    due = now + kRedrawEvery;
    if (is_in_background()) return;
    draw(format("runvitals: reading attempt {} on {}: {:.0f}%", path.attempt,
                safe_file_name(Seat::of(path).host), 100 * *share));
  });
}

void end_read_progress() {
  draw("");
  observe_reads({});
}

}  // namespace rv
