#include "analysis/runs/listing.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/filter_options.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "outputs/files/output_file.hpp"
#include "outputs/json/documents.hpp"
#include "outputs/text/runs.hpp"

namespace rv {

int list_command(Arguments& arguments) {
  RunFilter filter;
  RunOrder order;
  bool as_json = false;
  add_filter_options(arguments, filter);
  arguments.option(
      "--sort", "FIGURE",
      "Order by started, name, duration, memory, gpu or step, smallest first. Default: started.",
      [&](const std::string& text) { order.set_figure(text); });
  arguments.suggest_items(run_sort_figures());
  arguments.flag("--reverse", "Put the largest first.", order.is_reversed);
  arguments.flag("--json", "Print the list for programs.", as_json);
  arguments.examples(
      "runvitals list                     # the runs in $RUNVITALS_DIR or runvitals-runs\n"
      "runvitals list --tag sweep=lr --state finished --sort step");
  const std::vector<std::string> operands = arguments.parse(1);
  const std::string folder = operands.empty() ? "" : operands.front();

  std::vector<RunListing> runs = list_runs(folder);
  const bool has_any = !runs.empty();
  filter.apply(runs);
  order.apply(runs);
  if (as_json || !runs.empty()) {
    print(as_json ? runs_as_json(runs) : runs_as_text(runs));
  } else {
    print(format("No run in {}{}\n", printable(folder.empty() ? runs_directory() : folder),
                 has_any ? " matches." : " yet. Make one with `runvitals record COMMAND`."));
  }
  return 0;
}

}  // namespace rv
