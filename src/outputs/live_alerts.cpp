#include "outputs/live_alerts.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "analysis/findings/memory_alert.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"
#include "os/warn.hpp"
#include "outputs/output_file.hpp"
#include "outputs/text_findings.hpp"
#include "outputs/text_layout.hpp"
#include "outputs/text_summary.hpp"

namespace rv {
namespace {

// Kubernetes keeps this much of /dev/termination-log.
constexpr std::size_t kLargestStatus = 4096;
constexpr Nanos kStatusPeriod = 5 * kSecond;
constexpr Nanos kMemoryLinePeriod = 60 * kSecond;
constexpr double kNewsworthyRise = 0.04;
constexpr Nanos kTimeForOthersToStall = 2 * kSecond;

}  // namespace

LiveAlerts::LiveAlerts(const Run& run, const std::string& status_path)
    : run_(run), claims_(run.recordings.front().path), status_path_(status_path) {
  if (status_path.empty()) return;
  make_parent_directory(status_path);
  status_ = Fd(open(status_path.c_str(), O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666));
  if (!status_) warn(format("cannot write the status file {}: {}", status_path, error_text(errno)));
}

void LiveAlerts::update(const FoldedRecording& part, bool is_last) {
  const Nanos now = monotonic_now();
  const auto& stalls = part.fold.history().stalls();
  const Nanos long_enough =
      part.outline.header.hang_after + (claims_.is_alone() ? 0 : kTimeForOthersToStall);
  const bool has_new_stall = !is_last && !stalls.empty() && !stalls.back().is_over &&
                             stalls.back().begin != told_stall_ &&
                             stalls.back().end - stalls.back().begin >= long_enough;
  const auto share = is_last ? std::nullopt : findings::share_of_memory_limit(part.fold.total());
  const bool is_near = share >= findings::kNearMemoryLimit;
  const bool has_memory_news =
      is_near && (now >= memory_line_due_ || *share >= told_memory_share_ + kNewsworthyRise);
  const bool is_status_due = status_ && (is_last || now >= status_due_);
  if (!has_new_stall && !has_memory_news && !is_status_due) return;

  // The memory line comes first, since the kernel may not wait for the rest.
  if (is_near) {
    memory_alert_ = findings::memory_alert(part);
    memory_alert_ends_ = now + kStatusPeriod;
  } else if (part.outline.ending || now >= memory_alert_ends_) {
    // Not sooner: during a kill, memory falls and the recorder goes before this process does.
    memory_alert_.clear();
  }
  if (has_memory_news) {
    if (status_) write_status(memory_alert_);
    warn(memory_alert_);
    memory_line_due_ = now + kMemoryLinePeriod;
    told_memory_share_ = *share;
  }
  if (has_new_stall) {
    told_stall_ = stalls.back().begin;
    if (claims_.claim_anew("hang", part.outline.header.hang_after + kTimeForOthersToStall))
      tell_hang(part);
  }
  if (!status_) return;
  summary_text_ = summary_as_text(summarize(run_, part));
  write_status(memory_alert_);
  status_due_ = now + (is_near ? kSecond / 2 : kStatusPeriod);
}

void LiveAlerts::tell_hang(const FoldedRecording& part) const {
  // Enough to see where the ranks usually are, and little enough to read for a thousand of them.
  constexpr Nanos kTimeBefore = 120 * kSecond;
  const RunQuery query{.since = told_stall_ - part.recording.origin - kTimeBefore};
  const Summary summary = claims_.is_alone()
                              ? summarize(run_, part)
                              : summarize(open_attempt_of(part.recording.path, query));
  const auto hang = std::ranges::find(summary.findings, "hang", &Finding::id);
  if (hang != summary.findings.end() && hang->severity != Severity::Info)
    write_all(STDERR_FILENO, "runvitals: " + finding_as_text(*hang));
}

// In place, since the file may be a mount point, which cannot be replaced.
void LiveAlerts::write_status(const std::string& memory_alert) {
  std::string text =
      memory_alert.empty()
          ? ""
          : paragraph(
                "",
                memory_alert +
                    " If this is the last status, the job was probably killed for lack of memory.");
  text += summary_text_;
  if (text.size() > kLargestStatus) text.resize(text.rfind('\n', kLargestStatus - 1) + 1);
  if (pwrite(status_.get(), text.data(), text.size(), 0) == std::ssize(text) &&
      ftruncate(status_.get(), std::ssize(text)) == 0)
    return;
  warn(format("cannot write the status file {}: {}", status_path_, error_text(errno)));
  status_.close();
}

}  // namespace rv
