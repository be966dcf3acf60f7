#pragma once

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <string>

#include "analysis/pipeline/memory_alert.hpp"
#include "analysis/pipeline/summary.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"
#include "os/file.hpp"
#include "os/warn.hpp"
#include "outputs/follow/output_folder.hpp"
#include "outputs/text/layout.hpp"
#include "outputs/text/summary.hpp"
#include "store/claims.hpp"

namespace rv {

// Warns on standard error of a hang, of memory near its limit and of a volume that fills, while the
// job still runs, since it may be killed before any summary. It also keeps the status file current.
class LiveAlerts {
 public:
  // `status_path` is empty for no status file.
  LiveAlerts(const Run& run, const std::string& status_path, const JobText& job, bool prints = true)
      : run_(run),
        claims_(run.recordings.front().path),
        status_path_(status_path),
        status_folder_(OutputFolder::of_file(status_path, job)),
        prints_(prints) {}

  void update(const FoldedRecording& own, bool is_last) {
    const Nanos now = monotonic_now();
    if (prints_ && !is_last && !own.outline.ending) watch_volumes(own);
    const auto& stalls = own.fold.history().stalls();
    const Nanos long_enough =
        own.outline.header.hang_after + (claims_.is_alone() ? 0 : kTimeForOthersToStall);
    const bool has_new_stall = prints_ && !is_last && !stalls.empty() && !stalls.back().is_over &&
                               stalls.back().begin != reported_stall_begin_ &&
                               stalls.back().end - stalls.back().begin >= long_enough;
    const auto fullest = fullest_cgroup(own.fold.total());
    const double share = fullest && !is_last ? fullest->share() : 0;
    const bool is_near = share >= findings::kNearMemoryLimit;
    const bool is_memory_line_due =
        is_near &&
        (now >= memory_line_due_ || share >= reported_memory_share_ + kRiseToReportAgain);
    const bool has_status = !status_path_.empty() &&
                            (is_last || is_near || !is_stream(status_path_)) &&
                            status_folder_.is_ready(is_last || is_near);
    const bool is_status_due = has_status && (is_last || now >= status_due_);
    if (!has_new_stall && !is_memory_line_due && !is_status_due) return;

    // The memory line comes first, since the kernel may kill the job at any moment.
    if (is_near) {
      memory_alert_ = memory_alert(own, *fullest);
      memory_alert_ends_ = now + kStatusPeriod;
    } else if (own.outline.ending || now >= memory_alert_ends_) {
      // The alert is kept for a while. During a kill, memory falls and the recorder dies before
      // this process does, and the last status must still have the alert.
      memory_alert_.clear();
    }
    if (is_memory_line_due) {
      if (has_status) write_status();
      if (prints_) warn(memory_alert_);
      memory_line_due_ = now + kMemoryLinePeriod;
      reported_memory_share_ = share;
    }
    if (has_new_stall) {
      reported_stall_begin_ = stalls.back().begin;
      if (claims_.claim_anew("hang", own.outline.header.hang_after + kTimeForOthersToStall))
        report_hang(own);
    }
    if (!has_status) return;
    summary_text_ = summary_as_text(summarize(run_, {own}));
    write_status();
    status_due_ = now + (is_near ? kSecond / 2 : kStatusPeriod);
  }

 private:
  // Kubernetes keeps this much of /dev/termination-log.
  static constexpr std::size_t kLargestStatus = 4096;
  static constexpr Nanos kStatusPeriod = 5 * kSecond;
  static constexpr Nanos kMemoryLinePeriod = 60 * kSecond;
  static constexpr double kRiseToReportAgain = 0.04;
  static constexpr Nanos kTimeForOthersToStall = 2 * kSecond;

  // A volume is told of again when most of the room that it then had is gone.
  void watch_volumes(const FoldedRecording& own) {
    constexpr Nanos kSameAlert = 60 * kSecond;
    constexpr double kNotableFall = 0.95;
    // Findings are costly, so they are worked out only as the room runs down.
    const double share = least_room_share(own.fold.total());
    const Nanos now = monotonic_now();
    const bool is_stale = share != checked_room_share_ && now - room_checked_ >= kSameAlert;
    if (share >= kNotableFall * (is_stale ? 1 : checked_room_share_)) return;
    checked_room_share_ = share;
    room_checked_ = now;
    const Summary summary = summarize(run_, {own});
    for (const Finding& finding : summary.findings) {
      if (finding.id != "disk-full" || !finding.active) continue;
      const double free = *finding.evidence.find<double>("free_bytes");
      const auto [reported, is_new] = reported_free_bytes_.try_emplace(
          *finding.evidence.find<std::string>("mount_point"), free);
      if (!is_new && free >= reported->second / 8) continue;
      reported->second = free;
      if (claims_.claim_anew("disk-full", kSameAlert))
        write_all(STDERR_FILENO, "runvitals: " + finding_as_text(finding));
    }
  }

  void report_hang(const FoldedRecording& own) const {
    // This is enough to see where the ranks usually are, and quick to read for a thousand of them.
    constexpr Nanos kTimeBefore = 120 * kSecond;
    const RunQuery query{.since = reported_stall_begin_ - own.recording.origin - kTimeBefore};
    const Summary summary = claims_.is_alone()
                                ? summarize(run_, {own})
                                : summarize(open_attempt_of(own.recording.path, query));
    const auto hang = std::ranges::find(summary.findings, "hang", &Finding::id);
    if (hang != summary.findings.end() && hang->severity != Severity::Info)
      write_all(STDERR_FILENO, "runvitals: " + finding_as_text(*hang));
  }

  // It is written in place, since the file may be a mount point, which cannot be replaced.
  void write_status() {
    const std::string warning =
        memory_alert_ +
        " If this is the last status, the job was probably killed for lack of memory.";
    std::string text = memory_alert_.empty() ? "" : paragraph("", warning);
    text += summary_text_;
    if (text.size() > kLargestStatus) text.resize(text.rfind('\n', kLargestStatus - 1) + 1);
    if (!overwrite_file(status_path_, text) && !std::exchange(has_warned_, true))
      warn(format("cannot write the status file {}: {}", status_path_, error_text(errno)));
  }

  const Run& run_;
  Claims claims_;
  std::string status_path_;
  OutputFolder status_folder_;
  bool prints_;
  bool has_warned_ = false;
  std::string summary_text_;
  std::string memory_alert_;
  Nanos memory_alert_ends_ = 0;
  Nanos status_due_ = 0;
  Nanos reported_stall_begin_ = 0;
  Nanos memory_line_due_ = 0;
  double reported_memory_share_ = 0;
  double checked_room_share_ = 1;
  Nanos room_checked_ = 0;
  std::map<std::string, double> reported_free_bytes_;
};

}  // namespace rv
