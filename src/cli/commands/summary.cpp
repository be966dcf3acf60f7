#include "outputs/text/summary.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/reading_options.hpp"
#include "outputs/files/output_file.hpp"
#include "outputs/json/documents.hpp"

namespace rv {

int summary_command(Arguments& arguments) {
  RunQuery query;
  bool as_json = false;
  arguments.flag("--json", "Print every figure, for programs.", as_json);
  add_reading_options(arguments, query);
  arguments.examples(
      "runvitals summary                  # the newest run\n"
      "runvitals summary runs/baseline --since 2m --json");
  parse_run(arguments, query);
  const Summary summary = summarize(open_window(query));
  print(as_json ? summary_as_json(summary) : summary_as_text(summary));
  return 0;
}

}  // namespace rv
