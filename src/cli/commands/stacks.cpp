#include "cli/commands/commands.hpp"
#include "cli/commands/live_stacks.hpp"
#include "cli/options/reading_options.hpp"
#include "cli/options/stack_options.hpp"
#include "model/error.hpp"
#include "outputs/files/output_file.hpp"
#include "outputs/text/pages.hpp"

namespace rv {

int stacks_command(Arguments& arguments) {
  RunQuery query;
  StackSelection selection;
  std::optional<int> pid;
  bool with_native = false;
  arguments.option("-p,--pid", "PID", "Read this process and its descendants now, without a run.",
                   [&](const std::string& text) { pid = parse_positive(text, "a process id"); });
  arguments.flag("--native", "Add the C and C++ frames of blocked threads, with or without Python.",
                 with_native);
  add_stack_options(arguments, selection);
  add_reading_options(arguments, query);
  arguments.examples(
      "runvitals stacks --pid 4711        # now, without pausing it\n"
      "runvitals stacks --pid 4711 --native\n"
      "runvitals stacks                   # the newest run, as last recorded\n"
      "runvitals stacks runs/baseline --until 90s --process trainer");
  parse_run(arguments, query);
  if (pid &&
      (!query.run.empty() || query.attempt || query.since || query.since_first_step || query.until))
    throw UsageError("--pid reads a process now; leave out RUN, --attempt, --since and --until");
  print(
      stacks_as_text(pid ? read_live_stacks(*pid, selection, with_native)
                         : read_last_stacks(open_window_and_warn(query), selection, with_native)));
  return 0;
}

}  // namespace rv
