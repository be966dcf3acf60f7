#include "recorder/wrap.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel/sockets.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"
#include "os/pidfd.hpp"
#include "os/wait.hpp"
#include "os/warn.hpp"
#include "probes/linux/processes/check_processes.hpp"
#include "recorder/sampling/recorder.hpp"
#include "recorder/sampling/run_header.hpp"
#include "recorder/supervision/crew.hpp"
#include "recorder/supervision/inheritance.hpp"
#include "recorder/supervision/job_parent.hpp"

namespace rv {
namespace {

constexpr Nanos kTimeToSettle = 2 * kSecond;

class Supervisor {
 public:
  Supervisor(const std::vector<std::string>& command, const Inheritance& inheritance)
      : command_(command), inheritance_(inheritance) {}

  // Throws Error only while the job has not started, and then it never will.
  void launch(const RecorderOptions& options, Forwarding forwarding);
  // Returns the job's wait status.
  int supervise(const FollowerMain& follow);

 private:
  int run_recorder(const RecorderOptions& options);
  int run_job();
  void record(const RecorderOptions& options, JobParent& parent, const Fd& follower);
  void reap_children();

  const std::vector<std::string>& command_;
  const Inheritance& inheritance_;
  JobBoard& board_ = JobBoard::create();
  Crew crew_{board_};
  // The job waits until the supervisor and the recorder have both settled and closed this.
  Pipe ready_ = Pipe::open();
  std::optional<SignalRelay> relay_;
  Fd listener_;  // The recorder's, which must be there before the job's first step.
};

void Supervisor::launch(const RecorderOptions& options, Forwarding forwarding) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  crew_.start_recorder([&] { return run_recorder(options); });
  const Nanos deadline = monotonic_now() + 10 * kSecond;
  while (board_.job == 0 && crew_.recorder() != 0 && monotonic_now() < deadline) {
    await_child_news(deadline);
    kill(crew_.recorder(), SIGCONT);
    reap_children();
  }
  try {
    if (board_.claim_job(JobBoard::kTakenBack) == JobBoard::kTakenBack) {
      throw Error("the recorder did not start");
    }
    relay_.emplace(forwarding, command_, board_);
  } catch (const Error&) {
    for (const int pid : {crew_.recorder(), board_.job.load()}) {
      if (pid > 0 && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
    }
    throw;
  }
}

int Supervisor::run_recorder(const RecorderOptions& options) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Pipe exec_done = Pipe::open();
  JobParent parent(board_);
  listener_ = channel::listen_as_wrapper();
  board_.claim_job(fork_helper([&] { return run_job(); }));
  parent.wake_supervisor(SIGCHLD);
  exec_done.write_end.close();
  Fd follower =
      crew_.settle_in_recorder({exec_done.read_end.get(), parent.news().get(), listener_.get()});
  await_close(exec_done.read_end);

  try {
    if (board_.job_began != 0 && !board_.exec_failed) record(options, parent, follower);
  } catch (const std::exception& error) {
    warn(format("recording failed: {}. The job is not affected.", error.what()));
  }
  // A job may have asked to be killed when its parent dies, so the parent stays to the end.
  const Fd nothing = open_to_read("/dev/null");
  dup2(nothing.get(), follower.get());
  parent.attend_until_exit();
  return 0;
}

int Supervisor::run_job() {
  if (board_.claim_job(getpid()) != getpid()) return 1;
  ready_.write_end.close();
  // A recorder that was stopped before it had settled must not hold the job back.
  wait_readable(ready_.read_end, monotonic_now() + kTimeToSettle);
  board_.job_began = monotonic_now();
  const int error = inheritance_.exec(command_);
  board_.exec_failed = true;
  return report_exec_failure(command_.front(), error);
}

void Supervisor::record(const RecorderOptions& options, JobParent& parent, const Fd& follower) {
  Target target{board_.job, /*is_wrapped=*/true, [&] { return board_.helpers(); }};
  target.listener = listener_.release();
  Recorder recorder(target, header_for_command(command_, board_.job_began, options.interval),
                    options, follower);
  const auto check = [&](Sampler& sampler) -> std::optional<RunEnding> {
    const auto status = parent.attend([&](const FinalAccount& account) {
      if (sampler.gpus().owns(account.pid)) {
        sampler.gpus().reap(account.pid);
      } else {
        sampler.tree().settle(account, monotonic_now());
      }
    });
    if (!status) return std::nullopt;
    RunEnding ending{.exit = exit_of(*status), .stop_time = board_.end_requested};
    if (const int signal = board_.end_request) ending.stop_signal = signal;
    return ending;
  };
  recorder.run({parent.news().get(), check});
}

int Supervisor::supervise(const FollowerMain& follow) {
  // Where the kernel has no pidfds, this is how soon the end is seen past a stuck recorder.
  constexpr Nanos kPollingInterval = 150 * kMillisecond;
  const int job = board_.job;
  const Fd job_exit = open_pidfd(job);
  inheritance_.close_descriptors();
  ready_.write_end.close();
  crew_.start_follower(follow);

  for (reap_children(); board_.wait_status == JobBoard::kUnknown; reap_children()) {
    stop_with_job(board_);
    const auto [has_signal, has_exited] =
        wait_readable(std::array{relay_->signals().get(), job_exit.get()},
                      job_exit ? kForever : monotonic_now() + kPollingInterval);
    if (has_exited) break;
    if (has_signal) relay_->relay(job, crew_.recorder());
    if (!job_exit && read_process_stat(job).value_or(ProcessStat{}).has_exited()) break;
  }

  relay_.reset();
  crew_.dismiss([&] { reap_children(); });
  if (board_.wait_status != JobBoard::kUnknown) return board_.wait_status;
  // The job is still the zombie child of a recorder that can neither run nor die.
  return read_process_stat(job).value_or(ProcessStat{}).wait_status.value_or(W_EXITCODE(125, 0));
}

// The job is a child only once the recorder has gone.
void Supervisor::reap_children() {
  int status = 0;
  for (int pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    if (WIFSTOPPED(status)) {
      if (pid == board_.job) board_.stop_signal = WSTOPSIG(status);
      continue;
    }
    if (pid == board_.job) board_.wait_status = status;
    crew_.note_exit(pid, status);
    if (relay_) relay_->note_exit(pid);
  }
}

}  // namespace

int wrap(const std::vector<std::string>& command, const RecorderOptions& options,
         Forwarding forwarding, const FollowerMain& follow) {
  const Inheritance inheritance;
  std::optional<Supervisor> supervisor;
  try {
    require_own_proc();
    supervisor.emplace(command, inheritance).launch(options, forwarding);
  } catch (const std::exception& error) {
    warn(format("{}; running the job unrecorded.", error.what()));
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    return report_exec_failure(command.front(), inheritance.exec(command));
  }
  return end_like(supervisor->supervise(follow));
}

int run_unrecorded(const std::vector<std::string>& command) {
  return report_exec_failure(command.front(), Inheritance().exec(command));
}

}  // namespace rv
