#include "recorder/attach.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "channel/sockets.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"
#include "probes/linux/processes/check_processes.hpp"
#include "recorder/sampling/recorder.hpp"
#include "recorder/sampling/run_header.hpp"
#include "recorder/supervision/inherited_state.hpp"
#include "recorder/supervision/recorder_and_follower.hpp"

namespace rv {
namespace {

sigset_t signals_of_interest() {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM}) sigaddset(&set, signal);
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&set, SIGHUP);
  return set;
}

}  // namespace

void require_living_process(int pid) {
  const auto stat = read_process_stat(pid);
  if (!stat && kill(pid, 0) != 0 && errno == EPERM) {
    throw Error(
        format("process {} is another user's, and /proc hides it; attach as that user", pid));
  }
  if (!stat) throw Error(format("there is no process {}; `ps -u $USER` lists yours", pid));
  if (stat->has_exited()) throw Error(format("process {} has already exited", pid));
  if (!process_cpu_time(pid))
    throw Error(format("{} is a thread; give the id of its process", pid));
}

bool attach(int pid, const RecorderOptions& options, const FollowerMain& follow) {
  require_own_proc();
  require_living_process(pid);
  const InheritedState inherited;
  SharedJobState& job_state = SharedJobState::create();
  RecorderAndFollower children(job_state);
  Pipe wanted = Pipe::open();  // Recording ends when this closes, also if we are killed.

  children.start_recorder([&] {
    const Fd follower = children.set_up_in_recorder({wanted.read_end.get()});
    Target target{pid, /*is_wrapped=*/false, [&] { return job_state.helpers(); }};
    target.listener = channel::listen_for_process(pid).release();
    Recorder recorder(target, header_for_process(pid, monotonic_now(), options.interval), options,
                      follower);
    const auto detach = [](Sampler&) { return RunEnding{.reason = RunEnding::Reason::Detached}; };
    return recorder.run({wanted.read_end.get(), detach}) ? 0 : 1;
  });
  inherited.close_descriptors();
  children.start_follower(follow);

  const auto reap_children = [&] {
    int status = 0;
    for (int child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;)
      children.note_exit(child, status);
  };
  const sigset_t signals = signals_of_interest();
  for (; children.recorder() != 0; reap_children()) {
    const int signal = sigwaitinfo(&signals, nullptr);
    if (signal > 0 && signal != SIGCHLD) break;
  }
  wanted.write_end.close();
  children.shut_down(reap_children);
  return children.recorder_succeeded();
}

}  // namespace rv
