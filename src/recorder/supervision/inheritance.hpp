#pragma once

#include <csignal>
#include <string>
#include <vector>

namespace rv {

// What runvitals was started with, and must pass on to the job unchanged.
class Inheritance {
 public:
  // Notes it, then blocks every signal and makes sure that children can be waited for.
  Inheritance();

  // In the job's process. Returns the errno value if the command cannot run.
  int exec(const std::vector<std::string>& command) const;

  // Lets go of the job's descriptors, except standard error, so that its pipes close when it
  // closes them.
  void close_descriptors() const;

 private:
  sigset_t blocked_{};
  bool ignores_sigchld_;
  std::vector<int> descriptors_;
};

// Says why a command cannot run, and returns the exit status that `env` would.
int report_exec_failure(const std::string& program, int error);

}  // namespace rv
