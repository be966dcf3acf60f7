#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "channel/sockets.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/recording_options.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "os/signal_set.hpp"
#include "os/wait.hpp"
#include "os/warn.hpp"
#include "probes/linux/processes/check_processes.hpp"
#include "probes/linux/processes/proc_parsers.hpp"
#include "recorder/attach.hpp"
#include "recorder/supervision/helper_process.hpp"
#include "recorder/watch.hpp"

namespace rv {
namespace {

using Outcome = channel::WatcherReply::Outcome;

void tell_owner(Outcome outcome, std::string_view text = "") {
  channel::WatcherReply reply{outcome};
  channel::put_text(reply.text, text);
  channel::send(channel::kOwnerSocket, reply);
}

// An owner that stops the watch shuts down only its own direction, and removes the run once it has
// read it. One that dies closes both.
void remove_if_owner_dies(const std::string& run) {
  std::array<pollfd, 1> owner{{{channel::kOwnerSocket, POLLRDHUP}}};
  while (owner[0].revents == 0) poll_until(owner, kForever);
  std::error_code ignored;
  if ((owner[0].revents & POLLHUP) != 0) std::filesystem::remove_all(run, ignored);
}

void serve(std::vector<std::string> words) {
  Arguments arguments("watcher", "", std::move(words));
  RecordingOptions options(arguments);
  std::optional<std::string> gpus;
  arguments.option("--job-gpus", "LIST", "", [&](const std::string& text) { gpus = text; });
  arguments.option("--runs-in", "DIR", "",
                   [](const std::string& folder) { setenv("RUNVITALS_DIR", folder.c_str(), 1); });
  std::string temporary_run;
  arguments.option("--temporary-run", "DIR", "", temporary_run);
  bool hides_alerts = false;
  arguments.flag("--no-alerts", "", hides_alerts);
  const std::vector<std::string> operands = arguments.parse(2);
  const std::string& purpose = operands.at(0);
  const int pid = parse_positive(operands.at(1), "a process id");
  require_own_proc();
  try {
    require_living_process(pid);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  if (gpus) options.recorder.gpus = resolve_job_gpus(*gpus, pid);

  const auto say_ready = [] { tell_owner(Outcome::Ready); };
  if (purpose == channel::kToRecord) {
    options.quiet = true;
    options.outputs.prints_alerts = !hides_alerts;
    if (!temporary_run.empty()) options.recorder.output = temporary_run;
    options.outputs.job = {
        parse_command_line(read_file(format("/proc/{}/cmdline", pid)).value_or("")),
        /*names_outputs=*/true};
    watch(pid, options.recorder, options.follower(), say_ready);
    if (!temporary_run.empty()) remove_if_owner_dies(temporary_run);
  } else if (purpose == channel::kToTakeSnapshot) {
    tell_owner(Outcome::Ready, take_snapshot(pid, options.recorder, say_ready));
  } else {
    say_ready();
  }
}

}  // namespace

int run_watcher(std::vector<std::string> words) {
  if (!channel::peer_of(channel::kOwnerSocket)) {
    warn("the library starts the watcher by itself. Try `runvitals attach`.");
    return 2;
  }
  // It ends with its owner, and must survive a signal that a scheduler sends to every process.
  const sigset_t all = all_signals();
  sigprocmask(SIG_BLOCK, &all, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  allow_many_descriptors();
  prctl(PR_SET_NAME, channel::kWatcherName);
  for (const int descriptor : open_descriptors()) {
    if (descriptor > channel::kRequestSocket) close(descriptor);
  }
  try {
    serve(std::move(words));
    return 0;
  } catch (const UsageError& error) {
    tell_owner(Outcome::WrongCall, error.what());
  } catch (const std::exception& error) {
    tell_owner(Outcome::Failure, error.what());
  }
  return 1;
}

}  // namespace rv
