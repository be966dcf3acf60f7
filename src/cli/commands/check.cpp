#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/options/reading_options.hpp"
#include "model/error.hpp"
#include "outputs/check/check.hpp"
#include "outputs/files/output_file.hpp"

namespace rv {

int check_command(Arguments& arguments) {
  using Text = const std::string&;
  Requirements requirements;
  RunQuery query;
  arguments.option(
      "--max", "PATH=VALUE",
      "Fail if this number of `summary --json` is higher, or was not measured. In a "
      "list, name an item by its position or its name, or say all.",
      [&](Text text) { requirements.budgets.emplace_back(Budget::Bound::AtMost, text); });
  arguments.option("--min", "PATH=VALUE", "The same, if it is lower.", [&](Text text) {
    requirements.budgets.emplace_back(Budget::Bound::AtLeast, text);
  });
  arguments.choice("--fail-on", "SEVERITY",
                   "Fail on a finding that is this bad or worse: info, warning or critical.",
                   {kSeverityNames.begin(), kSeverityNames.end()}, [&](std::size_t chosen) {
                     const auto severity = static_cast<Severity>(chosen);
                     requirements.fail_on =
                         std::min(severity, requirements.fail_on.value_or(severity));
                   });
  add_reading_options(arguments, query);
  arguments.examples(
      "runvitals check --max metrics.memory_bytes.max=8GiB --max steps.seconds.p95=250ms\n"
      "runvitals check --min gpus.all.metrics.utilization_percent.mean=80% --since first-step\n"
      "runvitals check runs/nightly --fail-on warning --ignore survivors");
  parse_run(arguments, query);
  if (requirements.budgets.empty() && !requirements.fail_on)
    throw UsageError("there is nothing to check; give --max, --min or --fail-on");
  const CheckResult result = check_run(summarize(open_window_and_warn(query)), requirements);
  print(result.text);
  return result.passed ? 0 : 1;
}

}  // namespace rv
