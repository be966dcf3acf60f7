#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "model/format.hpp"
#include "os/file.hpp"
#include "probes/python/interpreter/access.hpp"
#include "probes/python/interpreter/layout.hpp"
#include "probes/python/interpreter/remote_memory.hpp"
#include "probes/python/stack_probe.hpp"

namespace rv {
namespace {

// Tries to read a child's memory, as the recorder reads the job's. Returns the errno value, or 0 on
// success.
int try_reading_a_child() {
  int ends[2];
  if (pipe(ends) != 0) return errno;
  const Fd reading(ends[0]);
  Fd writing(ends[1]);
  const pid_t child = fork();
  if (child < 0) return errno;
  if (child == 0) {
    writing.close();
    char byte = 0;
    _exit(static_cast<int>(read(reading.get(), &byte, 1)));
  }
  const auto address = reinterpret_cast<python::Address>(&ends);
  const int error = python::RemoteMemory(child).value<int>(address) ? 0 : errno;
  writing.close();
  waitpid(child, nullptr, 0);
  return error;
}

}  // namespace

std::vector<Check> check_stacks() {
  using enum Check::Verdict;
  const int scope = python::ptrace_scope();
  if (const int error = try_reading_a_child(); error != 0) {
    auto [cause, remedy] = python::explain_denial(error, scope);
    return {{"Python stacks", Unavailable, "a child process cannot be read: " + cause, remedy}};
  }

  std::vector<Check> checks{{"Python stacks", Works,
                             format("CPython 3.{} to 3.{}, read without pausing",
                                    python::kOldestMinor, python::kNewestMinor)}};
  if (scope == 1 && geteuid() != 0) {
    checks.push_back(
        {"Python stacks when attaching", Limited,
         "kernel.yama.ptrace_scope is 1, so only a job that runvitals starts can be read",
         python::explain_denial(EPERM, scope).remedy});
  }
  if (!read_file("/proc/self/schedstat")) {
    checks.push_back({"Thread states", Limited,
                      "the kernel keeps no schedstat, so waiting for a CPU shows as running and "
                      "sleeping threads cost as much as busy ones",
                      "Use a kernel built with CONFIG_SCHED_INFO."});
  }
  return checks;
}

}  // namespace rv
