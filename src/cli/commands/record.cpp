#include "cli/commands/commands.hpp"
#include "cli/options/recording_options.hpp"
#include "model/error.hpp"
#include "recorder/wrap.hpp"

namespace rv {

int record_command(Arguments& arguments) {
  RecordingOptions options(arguments);
  arguments.flag("--hooks",
                 "Run a start-up hook in each Python of the job, to see crashes and every fatal "
                 "exception.",
                 options.recorder.has_hooks);
  arguments.flag("--allocations",
                 "Sample the job's allocations, to see which lines hold its memory.",
                 options.recorder.samples_allocations);
  Forwarding forwarding = Forwarding::Auto;
  arguments.choice("--forward-signals", "WHEN",
                   "Pass signals on to the job: auto (those that it did not get itself), always or "
                   "never. Default: auto.",
                   {"auto", "always", "never"},
                   [&](std::size_t chosen) { forwarding = static_cast<Forwarding>(chosen); });
  arguments.examples(
      "runvitals record python train.py --epochs 3\n"
      "runvitals record -o runs/baseline --tensorboard logs -- torchrun --nproc-per-node 4 "
      "train.py");
  const std::vector<std::string> command = arguments.parse_until_command();
  if (command.empty())
    throw UsageError("name the command to run, as in `runvitals record python train.py`");
  if (recording_is_disabled()) return run_unrecorded(command);
  options.outputs.job.command = command;
  options.recorder.live_outputs = options.outputs.as_watch_options();
  return wrap(command, options.recorder, forwarding, options.follower());
}

}  // namespace rv
