#pragma once

#include <cstdint>
#include <optional>

#include "model/time.hpp"

namespace rv::python {

// Chooses the time between rounds. Without a fixed rate, it starts fast, so that a short run has a
// useful profile, and slows with age. Either way it slows further to stay within a CPU budget.
class Pacer {
 public:
  Pacer(std::optional<double> rate_hz, std::uint64_t seed) : rate_hz_(rate_hz), random_(seed) {}

  // Reading the CPU clock has a cost too, so cheap rounds are timed only now and then.
  bool wants_cost() const;
  void add_cost(Nanos cpu_time_of_round);
  Nanos mean_interval(Nanos age) const;
  // The budget allows under half of a fixed rate, or less than the default rate ever falls to.
  bool is_held_back(Nanos age) const;
  bool has_fixed_rate() const { return rate_hz_.has_value(); }
  // Spread evenly around the mean, so that rounds cannot fall into step with a periodic job.
  Nanos next_interval(Nanos age);

 private:
  std::optional<double> rate_hz_;
  std::uint64_t random_;
  double mean_cost_ = 0;
  std::int64_t rounds_ = 0;
};

}  // namespace rv::python
