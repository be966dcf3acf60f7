#include "outputs/report/report.hpp"

#include "cli/commands/commands.hpp"
#include "cli/options/reading_options.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "os/file.hpp"
#include "outputs/files/output_file.hpp"

namespace rv {

int report_command(Arguments& arguments) {
  RunQuery query;
  std::string output;
  arguments.option("-o,--output", "FILE",
                   "The file to write, or - for standard output. Default: report.html in the "
                   "run's directory.",
                   output);
  add_reading_options(arguments, query);
  arguments.examples(
      "runvitals report                   # the newest run\n"
      "runvitals report runs/baseline --since 2h --until 2h10m -o detail.html");
  parse_run(arguments, query);
  const Run run = open_window(query);

  const bool is_named = !output.empty();
  if (!is_named) output = run.directory;
  if (output != "-" && (output.ends_with('/') || list_directory(output)))
    output += output.ends_with('/') ? "report.html" : "/report.html";
  // The file is opened first, so that a wrong path is reported before a long read.
  std::optional<OutputFile> out;
  try {
    out.emplace(output);
  } catch (const Error& error) {
    if (is_named) throw;
    throw Error(format("{}; say with -o where else to write the report", error.what()));
  }
  out->write(report_as_html(run));
  out->finish();
  if (!is_named) print(printable(output) + '\n');
  return 0;
}

}  // namespace rv
