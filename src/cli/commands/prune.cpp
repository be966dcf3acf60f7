#include <unistd.h>

#include <algorithm>
#include <array>

#include "analysis/read/find_run.hpp"
#include "analysis/runs/listing.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/filter_options.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "os/warn.hpp"
#include "outputs/files/output_file.hpp"
#include "outputs/files/run_deletion.hpp"
#include "outputs/text/layout.hpp"
#include "outputs/text/runs.hpp"

namespace rv {
namespace {

bool user_agrees(const std::string& question) {
  write_all(STDERR_FILENO, question + " [y/N] ");
  std::array<char, 256> line{};
  if (read(STDIN_FILENO, line.data(), line.size() - 1) <= 0) return false;
  const std::string answer = to_lower(trim(line.data()));
  return answer == "y" || answer == "yes";
}

std::string size_of_runs(const std::vector<RunListing>& runs) {
  double bytes = 0;
  for (const RunListing& run : runs) {
    for (const RecordingPath& path : list_recordings(run.directory)) bytes += path.extent().bytes;
  }
  return format("{} ({})", count_of(runs.size(), "run"), show_bytes(bytes));
}

// One run that cannot be deleted does not stop the others. Returns the exit status.
int delete_runs(std::vector<RunListing> runs) {
  // A run may lie in another's folder, and then it goes first.
  std::ranges::sort(runs, std::greater(), &RunListing::directory);
  std::size_t deleted = 0;
  for (const RunListing& run : runs) {
    try {
      if (!delete_run(run))
        print(format("The folder {} stays, because it holds other files.\n",
                     printable(run.directory)));
      ++deleted;
    } catch (const Error& error) {
      warn(error.what());
    }
  }
  print(format("Deleted {}.\n", count_of(deleted, "run")));
  return deleted == runs.size() ? 0 : 1;
}

// The operand is a folder of runs, or one run by its directory or its name.
std::string folder_to_prune(const std::vector<std::string>& operands) {
  if (operands.empty()) return "";
  const std::string& given = operands.front();
  if (given.empty())
    throw UsageError("the folder's name is empty; leave it out to prune the usual folder");
  return list_directory(given) ? given : find_run(given).directory;
}

}  // namespace

int prune_command(Arguments& arguments) {
  using Text = const std::string&;
  RunFilter filter;
  PruneRules rules;
  bool is_dry_run = false;
  bool is_agreed = false;
  arguments.option("--older-than", "TIME", "Only the runs that ended this long ago, such as 30d.",
                   [&](Text text) { rules.older_than = parse_duration(text); });
  arguments.option("--keep", "N", "Keep the newest N of the finished runs.", [&](Text text) {
    rules.keep = parse_integer<int>(trim(text));
    if (!(rules.keep >= 0))
      throw UsageError(format("'{}' is not a number of runs, such as 10", text));
  });
  add_filter_options(arguments, filter);
  arguments.option("--except", "RUN", "Keep this run. Give it once for each.",
                   [&](Text text) { rules.except.push_back(text); });
  arguments.flag("-n,--dry-run", "Show what would be deleted, and delete nothing.", is_dry_run);
  arguments.flag("-y,--yes", "Do not ask first. It asks only on a terminal.", is_agreed);
  arguments.examples(
      "runvitals prune --older-than 30d --keep 10 --dry-run\n"
      "runvitals prune --tag sweep=lr --state failed\n"
      "runvitals prune runs/baseline --dry-run    # one run, by its folder or its name");
  const std::vector<std::string> operands = arguments.parse(1);
  const bool asks = !is_agreed && isatty(STDIN_FILENO) != 0;
  const bool takes_all =
      filter.is_empty() && !rules.older_than && !rules.keep && rules.except.empty();
  if (takes_all && !asks && !is_agreed && !is_dry_run) {
    throw UsageError(
        "say which runs to delete, such as --older-than 30d or --keep 10, or add --yes to delete "
        "every finished run");
  }

  const PrunePlan plan = plan_pruning(list_runs(folder_to_prune(operands)), filter, rules);
  if (!plan.to_delete.empty()) print(runs_as_text(plan.to_delete) + '\n');
  if (plan.unfinished > 0) {
    print(paragraph("", format("Leaving {} that did not finish or cannot be read. Once its job is "
                               "gone, such a run can be removed with `rm -r`.",
                               count_of(plan.unfinished, "run"))));
  }
  if (plan.to_delete.empty()) {
    print("There is nothing to delete.\n");
  } else if (is_dry_run) {
    print(format("This would delete {}.\n", size_of_runs(plan.to_delete)));
  } else if (asks && !user_agrees(format("Delete {}?", size_of_runs(plan.to_delete)))) {
    print("Nothing was deleted.\n");
  } else {
    return delete_runs(plan.to_delete);
  }
  return 0;
}

}  // namespace rv
