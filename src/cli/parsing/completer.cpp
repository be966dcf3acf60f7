#include "cli/parsing/completer.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/text.hpp"
#include "os/file.hpp"
#include "os/process_stat.hpp"
#include "store/run_directory.hpp"

namespace rv {
namespace {

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names = list_directory(folder).value_or(std::vector<std::string>());
  std::ranges::sort(names);
  return names;
}

void offer_runs(Completion& completion, std::string_view typed) {
  for (const std::string& name : names_in(runs_directory())) {
    if (name.starts_with(typed) && !list_recordings(runs_directory() + '/' + name).empty())
      completion.offer(name);
  }
}

void offer_own_processes(Completion& completion) {
  for (const std::string& name : names_in("/proc")) {
    const auto pid = parse_integer<int>(name);
    struct stat folder{};
    if (!pid || pid == getpid() || stat(("/proc/" + name).c_str(), &folder) != 0) continue;
    if (geteuid() != 0 && folder.st_uid != geteuid()) continue;
    // Kernel threads and zombies have no memory.
    if (const auto process = read_process_stat(*pid); process && process->rss_pages > 0)
      completion.offer(name, process->name);
  }
}

Completion complete_value(const Syntax::Value& value, std::string_view typed) {
  Completion completion(typed);
  const std::string_view earlier = value.is_list ? typed.substr(0, typed.rfind(',') + 1) : "";
  for (const std::string& word : value.suggestions) completion.offer(std::string(earlier) + word);
  if (value.name == "PATH" || value.name == "FILE") completion.leave_to_shell("files");
  if (value.name == "DIR" || value.name == "RUN") completion.leave_to_shell("directories");
  if (value.name == "PID") offer_own_processes(completion);
  return completion;
}

Completion complete_option(const Syntax& syntax, std::string_view typed) {
  Completion completion(typed);
  for (const Syntax::Option& option : syntax.options) {
    const std::string_view help = option.help;
    const auto names = split(option.names, ',');
    // A short name is offered only once it is typed in full, so that each option is listed once.
    completion.offer(names.front() == typed ? typed : names.back(),
                     help.substr(0, help.find(". ")));
  }
  completion.offer("--help", "Show the options, and examples");
  return completion;
}

Completion complete_job(std::size_t words) {
  Completion completion("");
  completion.leave_to_shell(format("command {}", words));
  return completion;
}

}  // namespace

void Completion::offer(std::string_view word, std::string_view help) {
  if (!word.starts_with(typed_) || printable(word) != word) return;
  if (help.ends_with('.')) help.remove_suffix(1);
  offers_ += format("{}\t{}\n", word, printable(help));
}

Completion complete(const Syntax& syntax, std::span<const std::string> before,
                    std::string_view typed) {
  const Syntax::Value* expected = nullptr;
  bool takes_options = true;
  std::size_t operands = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::string& word = before[i];
    const Syntax::Value* value = std::exchange(expected, nullptr);
    if (value != nullptr && (value->is_value == nullptr || value->is_value(word))) continue;
    if (takes_options && word == "--") {
      takes_options = false;
    } else if (takes_options && is_option(word)) {
      expected = syntax.value_after(word);
    } else if (syntax.ends_with_command) {
      return complete_job(before.size() - i + 1);
    } else {
      ++operands;
    }
  }

  if (expected != nullptr && (expected->is_value == nullptr || expected->is_value(typed)))
    return complete_value(*expected, typed);
  if (takes_options && typed.starts_with('-')) {
    const std::size_t equals = typed.find('=');
    if (equals == std::string_view::npos) return complete_option(syntax, typed);
    const Syntax::Value* value = syntax.value_of(typed.substr(0, equals));
    return complete_value(value != nullptr ? *value : Syntax::Value(), typed.substr(equals + 1));
  }
  if (syntax.ends_with_command) return complete_job(1);
  if (operands >= syntax.most_operands)
    return takes_options ? complete_option(syntax, typed) : Completion(typed);
  Completion completion = complete_value(syntax.operand, typed);
  // Only an operand can name a run by its bare name. --output would make that a new directory.
  if (syntax.operand.name == "RUN") offer_runs(completion, typed);
  return completion;
}

}  // namespace rv
