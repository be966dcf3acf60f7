#pragma once

#include <string>

namespace rv::python {

struct StackProblem {
  std::string cause;   // Continues a sentence, as in "stacks cannot be read: <cause>".
  std::string remedy;  // A whole sentence.
};

// Yama's ptrace_scope: 0 (also without Yama) lets a user read all their processes, 1 only
// descendants, 2 needs CAP_SYS_PTRACE and 3 forbids it.
int ptrace_scope();

// Explains why reading a process's memory failed with this errno.
StackProblem explain_denial(int error, int scope);

}  // namespace rv::python
