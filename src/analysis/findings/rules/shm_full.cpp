#include <csignal>

#include "analysis/findings/rules/rules.hpp"

namespace rv::findings {

std::vector<ShmFull> find_shm_full(const RecordingFacts& run) {
  const auto size = run.figures.stat(Metric::DevShmTotalBytes, &Stats::final);
  const Stats* used = run.figures.gauge(Metric::DevShmUsedBytes);
  if (!(size > 0) || used == nullptr) return {};

  const ProcessFacts* victim = nullptr;
  for (const auto& [id, one] : run.processes()) {
    if (one.info.exit.signal == SIGBUS && (victim == nullptr || one.ended() < victim->ended()))
      victim = &one;
  }
  const bool was_seen_full = used->max >= kShmFull * *size;
  const bool is_fault =
      victim == nullptr ? was_seen_full && used->max - used->min >= kShmFilledByJob * *size
                        : used->max >= kShmSuspect * *size || (*size <= kTinyShm && victim->role);
  if (!is_fault) return {};

  const TimeAbove full = time_above(run.series(kHostSubject, Metric::DevShmUsedBytes),
                                    kShmFull * used->max, &Aggregate::max);
  const Nanos end = victim == nullptr ? full.end : victim->ended().value_or(run.end);
  const bool is_fatal = victim != nullptr || (run.has_job_failed() && run.is_recent(end));
  ShmFull found{run.diagnosis(critical_if(is_fatal), std::min(full.begin, end), end), used->max,
                *size, was_seen_full};
  found.active |= is_fatal && run.has_job_failed();
  run.set_last_seen(found, victim);
  return {found};
}

}  // namespace rv::findings
