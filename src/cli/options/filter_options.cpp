#include "cli/options/filter_options.hpp"

namespace rv {

void add_filter_options(Arguments& arguments, RunFilter& filter) {
  arguments.option(
      "--tag", "KEY=VALUE",
      "Only the runs with this tag. Given again with the same key, it allows either value.",
      [&filter](const std::string& text) { filter.add_tag(text); });
  arguments.option("--state", "STATE",
                   "Only the runs that are finished (with no failure seen), failed, interrupted, "
                   "running or damaged.",
                   [&filter](const std::string& text) { filter.add_outcomes(text); });
  arguments.suggest_items(run_outcomes());
}

}  // namespace rv
