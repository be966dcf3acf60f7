#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/records.hpp"
#include "os/proc_file.hpp"

namespace rv::python {

// Labels each sample of a runnable thread as running or waiting for a CPU. The kernel shows both as
// one state, and on a busy machine the sampler itself preempts the thread that it looks at. So
// samples are labelled as waiting until they add up to the waiting time that the kernel counted.
class CpuWaitLabeller {
 public:
  void add_wait(Nanos waited) { unexplained_ += waited; }
  // `starved` says that the thread is known not to have run during the span.
  RunState label_runnable(Nanos span, bool starved);

 private:
  Nanos unexplained_ = 0;
};

// Reads one thread's scheduler state, and tells whether it has run since the last poll.
class SchedStatePoller {
 public:
  enum class Change { None, Moved, Ended };

  // `folder` is the thread's, in /proc.
  explicit SchedStatePoller(const std::string& folder);

  // `None` promises that the thread has not run since the last poll.
  Change poll(Nanos now, Nanos span, bool holds_gil);

  RunState state() const { return state_; }
  // Whether the thread has hardly slept recently.
  bool is_busy() const { return is_busy_; }
  // Whether the thread has been awake for a good part of the time since it was first polled.
  bool works_often() const;
  const std::string& kernel_name() const { return name_; }

 private:
  struct Counters {
    Nanos ran = 0;
    Nanos waited = 0;
    std::int64_t turns = 0;

    Nanos runnable() const { return ran + waited; }
    bool operator==(const Counters&) const = default;
  };

  std::optional<Counters> read_counters();
  void update_is_busy(Nanos now);
  bool is_runnable() const {
    return state_ == RunState::Running || state_ == RunState::WaitingForCpu;
  }

  ProcFile schedstat_;
  ProcFile stat_;
  std::optional<Counters> counters_;
  Nanos first_counted_ = 0;
  Nanos runnable_at_first_ = 0;
  Nanos counters_moved_ = 0;
  bool wakes_often_ = false;
  bool is_starved_ = false;
  Nanos asked_ = 0;
  Nanos window_began_ = 0;
  Nanos runnable_before_window_ = 0;
  bool is_busy_ = false;
  CpuWaitLabeller labeller_;
  RunState state_ = RunState::Unknown;
  std::string name_;
};

}  // namespace rv::python
