#pragma once

#include <functional>
#include <optional>

#include "os/file.hpp"
#include "probes/linux/processes/tracked_process.hpp"
#include "recorder/supervision/job_board.hpp"

namespace rv {

// The recorder's duties as the job's parent: it reaps orphans, and tells the supervisor when the
// job stops, goes on or ends. It never reaps the job itself, whose status thus outlives a crash.
class JobParent {
 public:
  // Called for each child that has exited, before it is reaped.
  using ExitHandler = std::function<void(const FinalAccount&)>;

  explicit JobParent(JobBoard& board);

  // Readable when attend() has work.
  const Fd& news() const { return signals_; }
  // Returns the job's wait status once it has exited.
  std::optional<int> attend(const ExitHandler& on_exit);
  // Does nothing else until the job has exited.
  void attend_until_exit();

  void wake_supervisor(int signal) const;

 private:
  void mirror_stops();

  JobBoard& board_;
  Fd signals_;
  std::int64_t inherited_peak_;
  bool job_is_stopped_ = false;
};

}  // namespace rv
