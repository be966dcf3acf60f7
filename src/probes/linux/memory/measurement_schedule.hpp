#pragma once

#include <optional>

#include "model/time.hpp"
#include "probes/linux/memory/memory_tracker.hpp"

namespace rv::memory {

// Decides when to measure, within a budget of CPU time. A measurement of a changing job is soon out
// of date, so the lower the savings, the longer the job must have been steady.
class MeasurementSchedule {
 public:
  // Call once a tick. `changed_share` is how much of the job's memory has changed since the last.
  void advance(Nanos now, std::size_t processes, double changed_share);

  // The CPU time after which a tick starts no further work.
  Nanos allowance() const { return allowance_; }

  struct Need {
    Doubt doubt;  // As shares of the figure.
    bool may_raise_peak = false;
    bool is_total_known = false;  // So only its split among the processes is in doubt.
    bool is_last_chance = false;
    bool is_small_beside_job = false;  // The doubt is, beside all of the job's memory.
  };
  bool is_due(MemoryKind kind, const Need& need) const;
  // Whether the job has been steady for so long that only a lack of time leaves it unmeasured.
  bool is_overdue() const;

  void begin(MemoryKind kind);
  // `corrected_share` is how far the measurement has moved the figure.
  void end(MemoryKind kind, double corrected_share);
  void spend(MemoryKind kind, Nanos cpu_time);

 private:
  struct LastMeasurement {
    std::optional<Nanos> began;
    Nanos cost = 0;
    std::size_t processes = 1;
    bool was_steady = false;  // And the job has been since.
  };

  Nanos steady_for() const { return now_ - last_change_; }

  Nanos now_ = 0;
  Nanos allowance_ = 0;
  Nanos most_saved_ = 0;
  Nanos saved_ = 0;
  std::size_t processes_ = 0;
  Nanos last_change_ = 0;
  Nanos last_small_change_ = 0;  // Also one that passes for steadiness after a burst.
  double recent_change_ = 0;     // The highest changed share of late.
  ByMemoryKind<LastMeasurement> last_;
  ByMemoryKind<Nanos> pauses_;
};

}  // namespace rv::memory
