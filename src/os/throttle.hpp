#pragma once

#include "os/clock.hpp"

namespace rv {

// Keeps repeated work to a small share of one core, by spacing it out as it gets slower.
class Throttle {
 public:
  // After each run, the work is not due for `rest_per_work` times the CPU time that it took.
  explicit Throttle(int rest_per_work) : rest_per_work_(rest_per_work) {}

  bool is_due() const { return monotonic_now() >= due_; }

  template <class Work>
  void run(const Work& work) {
    const Nanos began = thread_cpu_time();
    work();
    due_ = monotonic_now() + rest_per_work_ * (thread_cpu_time() - began);
  }

 private:
  int rest_per_work_;
  Nanos due_ = 0;
};

}  // namespace rv
