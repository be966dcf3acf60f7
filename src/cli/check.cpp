#include <algorithm>

#include "cli/commands.hpp"
#include "cli/reading_options.hpp"
#include "model/error.hpp"
#include "outputs/check/verdict.hpp"
#include "outputs/output_file.hpp"

namespace rv {

int check_command(Arguments& arguments) {
  using Text = const std::string&;
  Requirements asked;
  RunQuery query;
  arguments.option("--max", "PATH=VALUE",
                   "Fail if this number of `summary --json` is higher, or was not measured. In a "
                   "list, name an item by its position or its name, or say all.",
                   [&](Text text) { asked.budgets.emplace_back(Budget::Bound::AtMost, text); });
  arguments.option("--min", "PATH=VALUE", "The same, if it is lower.",
                   [&](Text text) { asked.budgets.emplace_back(Budget::Bound::AtLeast, text); });
  arguments.choice("--fail-on", "SEVERITY",
                   "Fail on a finding that is this bad or worse: info, warning or critical.",
                   {kSeverityNames.begin(), kSeverityNames.end()}, [&](std::size_t chosen) {
                     const auto severity = static_cast<Severity>(chosen);
                     asked.fail_on = std::min(severity, asked.fail_on.value_or(severity));
                   });
  add_reading_options(arguments, query);
  arguments.examples(
      "runvitals check --max metrics.memory_bytes.max=8GiB --max steps.seconds.p95=250ms\n"
      "runvitals check --min gpus.all.metrics.utilization_percent.mean=80% --since 1m\n"
      "runvitals check runs/nightly --fail-on warning --ignore survivors");
  parse_run(arguments, query);
  if (asked.budgets.empty() && !asked.fail_on)
    throw UsageError("there is nothing to check; give --max, --min or --fail-on");
  const Verdict verdict = judge(summarize(open_run(query)), asked);
  print(verdict.text);
  return verdict.passed ? 0 : 1;
}

}  // namespace rv
