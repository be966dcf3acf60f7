#include "cli/commands/commands.hpp"
#include "cli/options/reading_options.hpp"
#include "model/error.hpp"
#include "outputs/files/output_file.hpp"
#include "outputs/json/documents.hpp"
#include "outputs/text/pages.hpp"

namespace rv {
namespace {

Run open_operand(const std::string& operand, RunQuery query) {
  if (operand.empty()) throw UsageError("a run's name is empty");
  parse_run_name(operand, query);
  return open_run(query);
}

}  // namespace

int compare_command(Arguments& arguments) {
  RunQuery query;
  bool as_json = false;
  arguments.flag("--json", "Print every change, for programs.", as_json);
  add_reading_options(arguments, query);
  arguments.examples(
      "runvitals compare runs/baseline runs/new\n"
      "runvitals compare runs/baseline runs/new --since 1m    # both without their start-up\n"
      "runvitals compare runs/job@1 runs/job@2                # two attempts of one run");
  const std::vector<std::string> operands = arguments.parse(2);
  if (operands.size() < 2)
    throw UsageError("name two runs, the earlier first, or two attempts as RUN@1 RUN@2");
  const Run before = open_operand(operands[0], query);
  const Comparison comparison = compare(before, open_operand(operands[1], query));
  print(as_json ? comparison_as_json(comparison) : comparison_as_text(comparison));
  return 0;
}

}  // namespace rv
