#pragma once

#include <cstddef>

#include "model/time.hpp"

namespace rv {

// Chooses the time between samples, so that they take no more than a share of one core.
class SampleBudget {
 public:
  static constexpr int kPercentOfCore = 2;

  SampleBudget(Nanos shortest_interval, Nanos now);

  void spend(Nanos cpu_time) { spent_ += cpu_time; }
  // Call once a sample. Returns the time until the next.
  Nanos next_interval(Nanos now);
  bool has_lengthened_interval() const { return level_ > 0; }

 private:
  Nanos interval_at(std::size_t level) const;

  Nanos shortest_interval_;
  Nanos last_sample_;
  Nanos saved_;
  Nanos spent_ = 0;  // The CPU time used since the last sample.
  Nanos mean_cost_ = 0;
  std::size_t level_ = 0;
};

}  // namespace rv
