#include "cli/reading_options.hpp"

#include "model/quantities.hpp"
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
}

void parse_run(Arguments& arguments, RunQuery& query) {
  if (const auto operands = arguments.parse(1); !operands.empty()) query.run = operands.front();
}

}  // namespace rv
