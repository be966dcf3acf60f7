#include "outputs/top/top.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/reading_options.hpp"

namespace rv {

int top_command(Arguments& arguments) {
  RunQuery query;
  add_reading_options(arguments, query);
  arguments.examples(
      "runvitals top                      # the newest run; q quits\n"
      "runvitals top runs/job --until 2h  # as it was two hours in");
  parse_run(arguments, query);
  LiveRun run(query);
  top::show(run);
  return 0;
}

}  // namespace rv
