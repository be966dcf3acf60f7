#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "recorder/options.hpp"
#include "recorder/supervision/helper_process.hpp"
#include "recorder/supervision/job_board.hpp"

namespace rv {

// The recorder and the follower, as the supervisor sees them.
//
// What they say goes through a pipe to a thread of the supervisor's. So neither waits for a blocked
// terminal, and one that is stuck in a dead disk does not hold the job's standard error open.
class Crew {
 public:
  // Throws Error.
  explicit Crew(JobBoard& board);

  // Throws Error. `body` must call settle_in_recorder(), and returns the exit status.
  void start_recorder(const std::function<int()>& body);
  // Returns the descriptor on which the follower awaits the recording's path.
  Fd settle_in_recorder(std::vector<int> kept);
  // A failure here costs only the live outputs, and is reported.
  void start_follower(const FollowerMain& follow);

  int recorder() const { return recorder_; }
  bool recorder_succeeded() const { return recorder_succeeded_; }
  // Call when a child has been reaped.
  void note_exit(int pid, int wait_status);

  // Lets both finish their work, and kills what is left when time runs out.
  void dismiss(const std::function<void()>& reap_children);

 private:
  void say(const std::string& text) const;

  JobBoard& board_;
  Pipe messages_ = Pipe::open();
  Pipe recording_path_ = Pipe::open();
  Fd printer_finished_;
  int recorder_ = 0;
  bool recorder_succeeded_ = false;
};

// Waits for a SIGCHLD, which must be blocked.
void await_child_news(Nanos deadline);

}  // namespace rv
