#include <csignal>

#include "analysis/findings/rules.hpp"

namespace rv::findings {

void find_shm_full(const Case& run, Findings& found) {
  constexpr double kFull = 0.95;
  // One batch can fill so small a file system between two readings.
  constexpr double kTiny = 128 << 20;
  const auto size = run.figures.stat(Metric::DevShmTotalBytes, &Stats::final);
  const Stats* used = run.figures.gauge(Metric::DevShmUsedBytes);
  if (!(size > 0) || used == nullptr) return;

  const Process* victim = nullptr;
  for (const auto& [id, one] : run.processes()) {
    if (one.info.exit.signal == SIGBUS && (victim == nullptr || one.ended() < victim->ended()))
      victim = &one;
  }
  const bool was_seen_full = used->max >= kFull * *size;
  const bool is_suspect =
      used->max >= *size / 2 || (*size <= kTiny && victim != nullptr && victim->role);
  const bool job_filled_it = was_seen_full && used->max - used->min >= *size / 10;
  if (victim == nullptr ? !job_filled_it : !is_suspect) return;

  const auto full =
      run.history.timeline().when_at_least(kFull * used->max, [](const Timeline::Slice& slice) {
        const Timeline::Level* level = slice.find(kHostSubject, Metric::DevShmUsedBytes);
        return level == nullptr ? std::nullopt : std::optional(level->max);
      });
  const Nanos end = victim == nullptr ? full.end : victim->ended().value_or(run.end);
  const bool is_fatal = victim != nullptr || (run.has_job_failed() && run.is_recent(end));
  Finding one = run.finding("shm-full", is_fatal ? Severity::Critical : Severity::Warning,
                            std::min(full.begin, end), end);
  one.active = run.is_recent(end) || (is_fatal && run.has_job_failed());
  one.message = format("/dev/shm {}: {} of its {} were seen in use.",
                       was_seen_full ? "filled up" : "probably filled up", show_bytes(used->max),
                       show_bytes(*size));
  if (victim != nullptr) {
    one.message += format(
        " {} died of SIGBUS, as a process does when it writes there. This is not a lack of RAM.",
        capitalized(show(*victim)));
    one.message += last_seen(run, *victim, one.evidence);
  }
  one.advice =
      "Enlarge it (`docker run --shm-size`, or on Kubernetes an emptyDir with `medium: Memory`), "
      "or "
      "use fewer loader workers or less prefetching.";
  one.evidence.set("probable", !was_seen_full);
  one.evidence.set("used_bytes", used->max);
  one.evidence.set("limit_bytes", *size);
  found.push_back(std::move(one));
}

}  // namespace rv::findings
