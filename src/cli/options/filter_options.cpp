#include "cli/options/filter_options.hpp"

namespace rv {

void add_filter_options(Arguments& arguments, RunFilter& filter) {
  arguments.option("--tag", "KEY=VALUE", "Only the runs with this tag. Give it once for each.",
                   [&filter](const std::string& text) { filter.labels.add_tag(text); });
  arguments.option(
      "--state", "STATE",
      "Only the runs that are finished (with no error), failed, interrupted, running or damaged.",
      [&filter](const std::string& text) { filter.add_outcomes(text); });
  arguments.suggest_items(run_outcomes());
}

}  // namespace rv
