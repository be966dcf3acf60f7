#pragma once

#include <csignal>
#include <string>
#include <vector>

namespace rv {

// The signal settings and descriptors that runvitals was started with, which the job must get
// unchanged.
class InheritedState {
 public:
  // Saves that state, then blocks every signal and makes sure that children can be waited for.
  InheritedState();

  // Restores the state and runs the command. Call it in the job's process. Returns the errno value
  // if the command cannot run.
  int exec(const std::vector<std::string>& command) const;

  // Closes our copies of the job's descriptors, except standard error, so that its pipes close when
  // the job closes them.
  void close_descriptors() const;

 private:
  sigset_t blocked_{};
  bool ignores_sigchld_;
  std::vector<int> descriptors_;
};

// Says why a command cannot run, and returns the exit status that `env` would.
int report_exec_failure(const std::string& program, int error);

}  // namespace rv
