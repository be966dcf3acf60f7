#include "cli/options/stack_options.hpp"

#include "model/error.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

Arguments::Handler add_to(std::vector<std::string>& list) {
  return [&list](const std::string& text) {
    if (trim(text).empty()) throw UsageError("give an id or a name");
    for (const std::string_view one : split(text, ',')) list.emplace_back(trim(one));
    // A name may itself hold a comma.
    if (text.find(',') != std::string::npos) list.push_back(text);
  };
}

}  // namespace

void add_stack_options(Arguments& arguments, StackSelection& selection) {
  arguments.option("--process", "WHICH",
                   "Only the stacks of these processes: pids, names, trainer, workers or rank0.",
                   add_to(selection.processes));
  arguments.suggest_items({"trainer", "workers"});
  arguments.option("--thread", "WHICH",
                   "Only the stacks of these threads: ids, main, or names such as 'Thread-*'.",
                   add_to(selection.threads));
  arguments.suggest_items({"main"});
  arguments.flag("--on-cpu", "Only the stacks of threads that were running on a CPU.",
                 selection.on_cpu);
}

void add_phase_option(Arguments& arguments, StackSelection& selection) {
  arguments.option("--phase", "NAME", "Only the stacks of threads that were in these phases.",
                   add_to(selection.phases));
}

}  // namespace rv
