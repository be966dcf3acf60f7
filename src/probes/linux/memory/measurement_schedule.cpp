#include "probes/linux/memory/measurement_schedule.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace rv::memory {
namespace {

// Measuring earns 1/400 of the elapsed time as CPU time, which is saved for bursts such as new
// workers. A larger job starts with more, as each of its measurements takes longer.
constexpr Nanos kElapsedPerEarned = 400;
constexpr Nanos kSavedAtStart = 150 * kMillisecond;
constexpr Nanos kSavedPerProcess = 10 * kMillisecond;
constexpr Nanos kMostSaved = 3 * kSecond;

constexpr Nanos kLeastAllowance = 4 * kMillisecond;
constexpr Nanos kFirstAllowance = 50 * kMillisecond;
constexpr Nanos kMostAllowance = 500 * kMillisecond;

// The doubt that calls for a measurement, as a share of the figure.
constexpr double kNotableDoubt = 0.01;
constexpr double kUrgentDoubt = 0.02;
constexpr double kNotableDoubtOfHugePages = 0.04;
constexpr double kUrgentDoubtOfHugePages = 0.5;
constexpr double kNotableDoubtOfFiles = 0.1;

// A job is steady while it changes by less than this share in a tick, or by far less than it lately
// did.
constexpr double kNotableChange = 0.002;
constexpr double kChangeAfterBurst = 1.0 / 8;
constexpr double kSecondsToForgetBurst = 3;
constexpr Nanos kTimeToBeSteady = 80 * kMillisecond;

// The share of the savings that only a steady job may use.
constexpr double kReserve = 0.3;
// The share that may be borrowed for a job that has rested for over a second at a possible peak.
constexpr double kMostDebt = 0.5;

// The kernel can take mapped files back, and a few faults seldom copy huge pages. So those doubts
// matter less, and get a fifth of the time.
constexpr Nanos kShortestFilePeriod = 5 * kSecond;
constexpr Nanos kFilePeriodForSmallDoubt = 60 * kSecond;
constexpr Nanos kElapsedPerSpentOnMinorDoubt = 5 * kElapsedPerEarned;
constexpr Nanos kShortestRoutinePeriod = 500 * kMillisecond;

// A trainer's allocator causes page faults all the time, and few of them copy a page. While
// measurements correct the figure by less than this share, the pause between them doubles.
constexpr double kNotableCorrection = 0.005;
constexpr Nanos kLongestBackoff = 30 * kSecond;
// A change of this many times the highest of late ends the pause.
constexpr double kUnusualChange = 2;

}  // namespace

void MeasurementSchedule::advance(Nanos now, std::size_t processes, double changed_share) {
  const bool is_first = most_saved_ == 0;
  const Nanos elapsed = is_first ? 0 : now - now_;
  now_ = now;
  const bool is_unusual = changed_share > std::max(kNotableChange, kUnusualChange * recent_change_);
  if (std::exchange(processes_, processes) != processes || is_unusual) pauses_ = {};
  allowance_ =
      is_first ? kFirstAllowance : std::clamp(elapsed * 2 / 3, kLeastAllowance, kMostAllowance);
  const Nanos most =
      std::clamp<Nanos>(kSavedAtStart + kSavedPerProcess * processes, most_saved_, kMostSaved);
  saved_ = std::min(most, saved_ + most - most_saved_ + elapsed / kElapsedPerEarned);
  most_saved_ = most;

  // Below this it makes no difference.
  if (kUnusualChange * recent_change_ > kNotableChange)
    recent_change_ *= std::exp(-to_seconds(elapsed) / kSecondsToForgetBurst);
  if (is_first || changed_share > std::max(kNotableChange, kChangeAfterBurst * recent_change_)) {
    last_change_ = now;
    for (LastMeasurement& last : last_.values) last.was_steady = false;
  }
  if (is_first || changed_share > kNotableChange) last_small_change_ = now;
  recent_change_ = std::max(recent_change_, std::min(changed_share, 1.0));
}

bool MeasurementSchedule::is_due(MemoryKind kind, const Need& need) const {
  const LastMeasurement& last = last_[kind];
  if (last.began == now_) return false;
  const Doubt& doubt = need.doubt;
  const double left = static_cast<double>(saved_) / most_saved_;
  const double cost = static_cast<double>(last.cost) * processes_ / last.processes / most_saved_;
  const Nanos age = last.began ? now_ - *last.began : kForever;
  const bool is_steady = steady_for() >= kTimeToBeSteady;
  // Routine measurements keep the savings high, but the older the figure, the lower they may go.
  const bool has_time_to_spare =
      is_steady ? left > std::max(0.5, 0.9 - to_seconds(age) / 2.5)
                : left > std::max(kReserve + cost, 0.9 - to_seconds(age) / 100);
  const bool may_settle_minor_doubt = age >= last.cost * kElapsedPerSpentOnMinorDoubt;

  if (kind == MemoryKind::File) {
    return has_time_to_spare && doubt.possible > kNotableDoubtOfFiles &&
           age >= (need.is_small_beside_job ? kFilePeriodForSmallDoubt : kShortestFilePeriod) &&
           may_settle_minor_doubt;
  }
  if (age < pauses_[kind] && !may_settle_minor_doubt && doubt.likely < kNotableDoubt &&
      !need.is_last_chance) {
    return false;
  }
  const bool is_in_doubt = doubt.possible > kNotableDoubt;
  if (has_time_to_spare && age >= kShortestRoutinePeriod &&
      (is_in_doubt ||
       doubt.possible_with_huge_pages >
           (may_settle_minor_doubt ? kNotableDoubtOfHugePages : kUrgentDoubtOfHugePages))) {
    return true;
  }
  if (!is_in_doubt || need.is_total_known) return false;
  if (need.is_last_chance && need.may_raise_peak && saved_ > 0) return true;
  const double least_left = need.may_raise_peak ? -kMostDebt : kReserve;
  const auto has_rested_since = [&](Nanos change) {
    return now_ - change >= kTimeToBeSteady &&
           left > std::max(1 - to_seconds(now_ - change), least_left);
  };
  if (!last.was_steady && has_rested_since(last_change_)) return true;
  // Small changes add up, so the job is measured again when they end.
  if (last.began <= last_small_change_ && has_rested_since(last_small_change_)) return true;
  return left > kReserve + cost && doubt.likely > kUrgentDoubt / (left * left);
}

bool MeasurementSchedule::is_overdue() const {
  return steady_for() > kSecond && saved_ <= 0;
}

void MeasurementSchedule::begin(MemoryKind kind) {
  last_[kind] = {.began = now_,
                 .processes = std::max<std::size_t>(processes_, 1),
                 .was_steady = steady_for() >= kTimeToBeSteady};
}

void MeasurementSchedule::end(MemoryKind kind, double corrected_share) {
  Nanos& pause = pauses_[kind];
  pause =
      corrected_share < kNotableCorrection ? std::clamp(2 * pause, kSecond, kLongestBackoff) : 0;
}

void MeasurementSchedule::spend(MemoryKind kind, Nanos cpu_time) {
  last_[kind].cost += cpu_time;
  saved_ -= cpu_time;
}

}  // namespace rv::memory
