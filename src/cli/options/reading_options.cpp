#include "cli/options/reading_options.hpp"

#include <malloc.h>

#include "analysis/pipeline/finding_table.hpp"
#include "analysis/read/find_run.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "os/warn.hpp"
#include "outputs/files/output_file.hpp"

namespace rv {

void add_reading_options(Arguments& arguments, RunQuery& query) {
  using Text = const std::string&;
  show_read_progress();
  // A reader makes and frees many small things on several threads. These save a tenth of its time.
  mallopt(M_TOP_PAD, 4 << 20);
  mallopt(M_MXFAST, 0);
  arguments.option(
      "--attempt", "N", "Which attempt of the run. Default: the last.",
      [&query](Text text) { query.attempt = parse_positive(text, "an attempt's number"); });
  arguments.option("--since", "TIME",
                   "Leave out what came before this time into the run. With first-step, leave "
                   "out what came before training.",
                   [&query](Text text) { parse_since(text, query); });
  arguments.suggest_items({"first-step"});
  arguments.option("--until", "TIME", "Leave out what came after this time into the run.",
                   [&query](Text text) { query.until = parse_duration(text); });
  arguments.option(
      "--ignore", "FINDING", "Leave out these findings, such as gpu-idle,survivors.",
      [&query](Text text) {
        for (const std::string_view id : split(text, ','))
          query.ignored_findings.push_back(finding_ids().at(choose(id, finding_ids())));
      });
  arguments.suggest_items(finding_ids());
}

void parse_run_name(const std::string& operand, RunQuery& query) {
  query.run = operand;
  const std::size_t at = operand.rfind('@');
  if (at == std::string::npos || !parse_integer<int>(operand.substr(at + 1))) return;
  if (names_a_run(operand)) return;
  query.run = operand.substr(0, at);
  query.attempt = parse_positive(operand.substr(at + 1), "an attempt's number");
}

void parse_run(Arguments& arguments, RunQuery& query) {
  if (const auto operands = arguments.parse(1); !operands.empty())
    parse_run_name(operands.front(), query);
}

Run open_window_and_warn(const RunQuery& query) {
  Run run = open_window(query);
  if (!run.window_notice.empty()) warn(run.window_notice);
  return run;
}

}  // namespace rv
