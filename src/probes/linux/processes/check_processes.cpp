#include "probes/linux/processes/check_processes.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "model/error.hpp"
#include "model/format.hpp"
#include "os/file.hpp"
#include "os/pidfd.hpp"
#include "probes/linux/processes/proc_parsers.hpp"

namespace rv {
namespace {

using enum Check::Verdict;

bool keeps_reaped_status() {
  const int child = fork();
  if (child == 0) _exit(0);
  if (child < 0) return false;
  const Fd pidfd = open_pidfd(child);
  waitpid(child, nullptr, 0);
  return reaped_wait_status(pidfd).has_value();
}

Check check_tree() {
  if (read_file(format("/proc/self/task/{}/children", getpid()))) {
    return {"Processes", Works, "CPU time, threads, descriptors and faults of the whole tree"};
  }
  return {"Processes", Limited,
          "this kernel does not list a process's children, so /proc is searched once a second",
          "Totals are unaffected. A kernel with CONFIG_PROC_CHILDREN finds new processes sooner."};
}

Check check_exit_statuses() {
  if (keeps_reaped_status()) return {"Exit statuses", Works, "of every process that is seen"};
  return {"Exit statuses", Limited,
          "the job's own is always known; a descendant's only if its parent is slow to reap it",
          "Linux 6.15 and later keep every status."};
}

Check check_io() {
  if (Usage usage; parse_process_io(read_file("/proc/self/io").value_or(""), usage)) {
    return {"Storage I/O", Works, "bytes read and written by each process"};
  }
  return {"Storage I/O", Unavailable, "/proc/PID/io cannot be read",
          "It needs a kernel with CONFIG_TASK_IO_ACCOUNTING."};
}

Check check_run_queue() {
  if (parse_schedstat(read_file("/proc/self/schedstat").value_or(""))) {
    return {"Run-queue wait", Works, "time that threads waited for a CPU"};
  }
  return {"Run-queue wait", Unavailable, "/proc/PID/schedstat cannot be read",
          "It needs a kernel with CONFIG_SCHED_INFO."};
}

}  // namespace

void require_own_proc() {
  if (read_link("/proc/self") != std::to_string(getpid())) {
    throw Error(
        "/proc is missing or belongs to another pid namespace (mount one, as `unshare "
        "--mount-proc` does)");
  }
}

std::vector<Check> check_processes() {
  try {
    require_own_proc();
  } catch (const Error& error) {
    return {{"Processes", Unavailable, error.what()}};
  }
  return {check_tree(), check_exit_statuses(), check_io(), check_run_queue()};
}

}  // namespace rv
