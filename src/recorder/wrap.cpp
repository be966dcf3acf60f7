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
#include "recorder/injection.hpp"
#include "recorder/sampling/recorder.hpp"
#include "recorder/sampling/run_header.hpp"
#include "recorder/supervision/inherited_state.hpp"
#include "recorder/supervision/job_parent.hpp"
#include "recorder/supervision/recorder_and_follower.hpp"

namespace rv {
namespace {

constexpr Nanos kTimeToSetUp = 2 * kSecond;

class Supervisor {
 public:
  Supervisor(const std::vector<std::string>& command, const InheritedState& inherited,
             const Injection& injection, Forwarding forwarding)
      : command_(command),
        inherited_(inherited),
        injection_(injection),
        forwarding_(forwarding),
        group_(/*may_be_own=*/forwarding == Forwarding::Auto) {}

  // Throws Error only if the job has not started, and in that case the job never starts.
  void launch(const RecorderOptions& options);
  // Returns the job's wait status.
  int supervise(const FollowerMain& follow);

 private:
  int run_recorder(const RecorderOptions& options);
  int run_job();
  void record(const RecorderOptions& options, JobParent& parent, const Fd& follower);
  void reap_children();

  const std::vector<std::string>& command_;
  const InheritedState& inherited_;
  const Injection& injection_;
  Forwarding forwarding_;
  JobGroup group_;
  SharedJobState& job_state_ = SharedJobState::create();
  RecorderAndFollower children_{job_state_};
  // The job starts only when the supervisor and the recorder have both finished setting up and
  // closed this pipe.
  Pipe ready_ = Pipe::open();
  std::optional<Witnesses> witnesses_;
  std::optional<SignalRelay> relay_;
  Fd listener_;  // The recorder's socket, which must exist before the job's first step.
};

void Supervisor::launch(const RecorderOptions& options) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (forwarding_ == Forwarding::Auto) witnesses_.emplace(command_, group_, job_state_);
  children_.start_recorder([&] { return run_recorder(options); });
  const Nanos deadline = monotonic_now() + 10 * kSecond;
  while (job_state_.job == 0 && children_.recorder() != 0 && monotonic_now() < deadline) {
    await_sigchld(deadline);
    kill(children_.recorder(), SIGCONT);
    reap_children();
  }
  try {
    if (job_state_.claim_job(SharedJobState::kSupervisorRunsJob) ==
        SharedJobState::kSupervisorRunsJob) {
      throw Error("the recorder did not start");
    }
    relay_.emplace(forwarding_, group_, witnesses_ ? &*witnesses_ : nullptr, job_state_);
    if (witnesses_) witnesses_->start_outer();
  } catch (const Error&) {
    for (const int pid :
         {children_.recorder(), job_state_.job.load(), job_state_.inner_witness.load()}) {
      if (pid > 0 && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
    }
    throw;
  }
}

int Supervisor::run_recorder(const RecorderOptions& options) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Pipe exec_done = Pipe::open();
  JobParent parent(job_state_);
  listener_ = channel::listen_as_wrapper();
  const int job = fork_helper([&] { return run_job(); });
  group_.create(job);
  job_state_.claim_job(job);
  parent.wake_supervisor(SIGCHLD);
  exec_done.write_end.close();
  if (witnesses_) witnesses_->start_inner(job);
  Fd follower = children_.set_up_in_recorder(
      {exec_done.read_end.get(), parent.poll_fd().get(), listener_.get()},
      [&] { group_.leave_as_parent(); });
  await_close(exec_done.read_end);

  try {
    if (job_state_.job_began != 0 && !job_state_.exec_failed) record(options, parent, follower);
  } catch (const std::exception& error) {
    warn(format("recording failed: {}. The job is not affected.", error.what()));
  }
  // A job may have asked to be killed when its parent dies, so the parent stays to the end.
  const Fd nothing = open_to_read("/dev/null");
  dup2(nothing.get(), follower.get());
  parent.await_job_exit();
  return 0;
}

int Supervisor::run_job() {
  group_.create(getpid());
  if (job_state_.claim_job(getpid()) != getpid()) return 1;
  ready_.write_end.close();
  // The wait is limited, so that a recorder that was stopped during set-up cannot hold the job
  // back.
  wait_readable(ready_.read_end, monotonic_now() + kTimeToSetUp);
  group_.give_terminal_to_job(getpid());
  injection_.add_to_environment();
  job_state_.job_began = monotonic_now();
  const int error = inherited_.exec(command_);
  job_state_.exec_failed = true;
  return report_exec_failure(command_.front(), error);
}

void Supervisor::record(const RecorderOptions& options, JobParent& parent, const Fd& follower) {
  Target target{job_state_.job, /*is_wrapped=*/true, [&] { return job_state_.helpers(); }};
  target.listener = listener_.release();
  Recorder recorder(target, header_for_command(command_, job_state_.job_began, options.interval),
                    options, follower);
  const auto check = [&](Sampler& sampler) -> std::optional<RunEnding> {
    const auto status = parent.handle_events(
        [&](const ExitReport& exit_report) { sampler.note_exit(exit_report, monotonic_now()); });
    if (!status) return std::nullopt;
    RunEnding ending{.exit = exit_of(*status), .stop_time = job_state_.end_requested};
    if (const int signal = job_state_.end_request) ending.stop_signal = signal;
    return ending;
  };
  recorder.run({parent.poll_fd().get(), check});
}

int Supervisor::supervise(const FollowerMain& follow) {
  // On kernels without pidfds, the job is polled this often, so that its end is seen even if the
  // recorder is stuck.
  constexpr Nanos kPollingInterval = 150 * kMillisecond;
  const int job = job_state_.job;
  const Fd job_exit = open_pidfd(job);
  inherited_.close_descriptors();
  ready_.write_end.close();
  children_.start_follower(follow);

  while (true) {
    relay_->relay(children_.recorder());
    reap_children();
    if (job_state_.wait_status != SharedJobState::kUnknown) break;
    if (relay_->wait(job_exit, job_exit ? kForever : monotonic_now() + kPollingInterval)) break;
    if (!job_exit && read_process_stat(job).value_or(ProcessStat{}).has_exited()) break;
  }

  group_.release_terminal_at_end(job);
  children_.shut_down([&] { reap_children(); });
  relay_->finish();
  reap_children();
  // Whatever is left of the job is now a child of this process.
  siginfo_t child{};
  injection_.clean_up(/*has_survivors=*/waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0);
  if (job_state_.wait_status != SharedJobState::kUnknown) return job_state_.wait_status;
  // The recorder is stuck and cannot be killed, so the job is still its zombie child. /proc has the
  // exit status.
  return read_process_stat(job).value_or(ProcessStat{}).wait_status.value_or(W_EXITCODE(125, 0));
}

// The job becomes this process's child only if the recorder has exited.
void Supervisor::reap_children() {
  int status = 0;
  for (int pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    if (WIFSTOPPED(status)) {
      if (pid == job_state_.job) job_state_.stop_signal = WSTOPSIG(status);
      continue;
    }
    if (pid == job_state_.job) job_state_.wait_status = status;
    children_.note_exit(pid, status);
  }
}

}  // namespace

int wrap(const std::vector<std::string>& command, RecorderOptions options, Forwarding forwarding,
         const FollowerMain& follow) {
  const InheritedState inherited;
  const Injection injection(options);
  std::optional<Supervisor> supervisor;
  try {
    require_own_proc();
    supervisor.emplace(command, inherited, injection, forwarding).launch(options);
  } catch (const std::exception& error) {
    warn(format("{}; running the job unrecorded.", error.what()));
    supervisor.reset();
    injection.clean_up(/*has_survivors=*/false);
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    return report_exec_failure(command.front(), inherited.exec(command));
  }
  return end_like(supervisor->supervise(follow));
}

int run_unrecorded(const std::vector<std::string>& command) {
  return report_exec_failure(command.front(), InheritedState().exec(command));
}

}  // namespace rv
