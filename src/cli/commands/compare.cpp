#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "cli/commands/commands.hpp"
#include "cli/options/reading_options.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "outputs/files/output_file.hpp"
#include "outputs/json/documents.hpp"
#include "outputs/text/pages.hpp"

namespace rv {
namespace {

Run open_operand(const std::string& operand, RunQuery query) {
  if (operand.empty()) throw UsageError("a run's name is empty");
  parse_run_name(operand, query);
  return open_window(query);
}

// A run that failed before its first step is left out of its group later, so that is no error.
Run open_repeat(const std::string& operand, RunQuery query) {
  try {
    return open_operand(operand, query);
  } catch (const Error&) {
    if (!std::exchange(query.since_first_step, false)) throw;
    Run whole = open_operand(operand, query);
    const auto ending = read_header_and_ending(whole.recordings.front().path).ending;
    if (ending && !ending->exit.has_failed()) throw;
    return whole;
  }
}

// Opens the runs, in the groups that the word "vs" separates.
std::vector<std::vector<Run>> open_groups(const std::vector<std::string>& operands,
                                          const RunQuery& query) {
  std::vector<std::vector<Run>> groups(1);
  std::set<std::pair<std::string, int>> seen;
  for (const std::string& operand : operands) {
    if (operand == "vs") {
      groups.emplace_back();
      continue;
    }
    const Run& run = groups.back().emplace_back(open_repeat(operand, query));
    // As its own repeat, a run would make the noise seem smaller than it is.
    if (!seen.emplace(std::filesystem::weakly_canonical(run.directory), run.attempt).second) {
      throw UsageError(format("{} is named twice; name each run once, repeats by their directories",
                              run.directory));
    }
  }
  if (std::ranges::any_of(groups, &std::vector<Run>::empty))
    throw UsageError("name at least one run on each side of vs, as in A1 A2 A3 vs B1 B2 B3");
  return groups;
}

}  // namespace

int compare_command(Arguments& arguments) {
  RunQuery query;
  bool as_json = false;
  arguments.flag("--json", "Print every change, for programs.", as_json);
  add_reading_options(arguments, query);
  arguments.examples(
      "runvitals compare runs/baseline runs/new\n"
      "runvitals compare runs/baseline runs/new --since first-step    # without start-up\n"
      "runvitals compare runs/old-* vs runs/new-*    # repeats, which measure the noise\n"
      "runvitals compare runs/*                      # finds the repeats among them\n"
      "runvitals compare runs/job@1 runs/job@2       # two attempts of one run");
  const std::vector<std::string> operands = arguments.parse(SIZE_MAX);
  if (operands.size() < 2)
    throw UsageError("name two runs or more, the baseline first, or two attempts as RUN@1 RUN@2");
  if (operands.size() == 2) {
    const Run before = open_operand(operands[0], query);
    const Comparison comparison = compare(before, open_operand(operands[1], query));
    print(as_json ? comparison_as_json(comparison) : comparison_as_text(comparison));
    return 0;
  }
  std::vector<RunSet> groups;
  for (const std::vector<Run>& runs : open_groups(operands, query)) groups.push_back(measure(runs));
  const bool were_given = groups.size() > 1;
  const GroupComparison all = compare(were_given ? groups : find_repeats(groups.front()));
  print(as_json ? comparison_as_json(all) : comparison_as_text(all, were_given));
  return 0;
}

}  // namespace rv
