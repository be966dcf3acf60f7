#include "recorder/attach.hpp"

#include "cli/commands/commands.hpp"
#include "cli/options/recording_options.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "os/warn.hpp"

namespace rv {

int attach_command(Arguments& arguments) {
  RecordingOptions options(arguments);
  arguments.examples("runvitals attach --duration 10m 4242");
  const std::vector<std::string> operands = arguments.parse(1);
  if (operands.empty()) throw UsageError("name the process to record; `ps -u $USER` lists yours");
  const int pid = parse_positive(operands.front(), "a process id");
  const auto announce_and_follow = [&](const RecordingPath& path, const Fd& recorder) {
    if (!options.quiet) {
      warn(format("recording process {} in {}. Ctrl-C ends the recording, not the job.", pid,
                  path.directory));
    }
    options.follower()(path, recorder);
  };
  return attach(pid, options.recorder, announce_and_follow) ? 0 : 1;
}

}  // namespace rv
