#include "probes/python/interpreter/access.hpp"

#include <cerrno>

#include "model/text.hpp"
#include "os/file.hpp"

namespace rv::python {

int ptrace_scope() {
  const auto text = read_file("/proc/sys/kernel/yama/ptrace_scope");
  return text ? parse_integer<int>(trim(*text)).value_or(0) : 0;
}

StackProblem explain_denial(int error, int scope) {
  if (error == ENOSYS) {
    return {"this kernel or sandbox has no process_vm_readv",
            "Allow that system call in the container's seccomp profile."};
  }
  if (scope >= 3) {
    return {"kernel.yama.ptrace_scope is 3, which forbids reading any process's memory",
            "An administrator must set it to 1 or 0 and reboot."};
  }
  if (scope == 2) {
    return {"kernel.yama.ptrace_scope is 2, so reading a process's memory needs CAP_SYS_PTRACE",
            "Run as root, or ask an administrator to set it to 1."};
  }
  if (scope == 1) {
    return {"permission to read its memory was denied (kernel.yama.ptrace_scope is 1)",
            "Start the job with `runvitals record`, or run as root or with CAP_SYS_PTRACE."};
  }
  return {"permission to read its memory was denied",
          "Run as the job's user or as root; in a container, add --cap-add SYS_PTRACE."};
}

}  // namespace rv::python
