#include "cli/reading_options.hpp"

#include "analysis/findings/finding.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/progress_line.hpp"

namespace rv {

void add_reading_options(Arguments& arguments, RunQuery& query) {
  using Text = const std::string&;
  show_read_progress();
  arguments.option(
      "--attempt", "N", "Which attempt of the run. Default: the last.",
      [&query](Text text) { query.attempt = parse_positive(text, "an attempt's number"); });
  arguments.option("--since", "TIME", "Leave out what came before this time into the run.",
                   [&query](Text text) { query.since = parse_duration(text); });
  arguments.option("--until", "TIME", "Leave out what came after this time into the run.",
                   [&query](Text text) { query.until = parse_duration(text); });
  arguments.option("--ignore", "FINDING", "Leave out these findings, such as gpu-idle,survivors.",
                   [&query](Text text) {
                     const std::vector<std::string> ids(kFindingIds.begin(), kFindingIds.end());
                     for (const std::string_view id : split(text, ','))
                       query.ignored_findings.push_back(ids.at(choose(id, ids)));
                   });
  arguments.suggest_items({kFindingIds.begin(), kFindingIds.end()});
}

void parse_run(Arguments& arguments, RunQuery& query) {
  if (const auto operands = arguments.parse(1); !operands.empty()) query.run = operands.front();
}

}  // namespace rv
