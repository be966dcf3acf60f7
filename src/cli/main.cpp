#include <unistd.h>

#include <algorithm>
#include <array>

#include "cli/commands/commands.hpp"
#include "cli/parsing/completer.hpp"
#include "model/error.hpp"
#include "model/format.hpp"
#include "model/version.hpp"
#include "os/warn.hpp"
#include "probes/nvidia/reader/gpu_reader.hpp"
#include "recorder/supervision/helper_process.hpp"

namespace rv {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;
// `record` fails with this status, as `env` does, so that it differs from a job's own.
constexpr int kRecordFailure = 125;

struct Command {
  std::string_view name;
  std::string_view operands;
  std::string_view purpose;
  int (*run)(Arguments&);

  std::string usage() const { return format("{} {}", name, operands); }
};

constexpr auto kCommands = std::to_array<Command>({
    {"record", "[OPTIONS] [--] COMMAND...", "Run a job and record what it uses.", record_command},
    {"attach", "[OPTIONS] PID", "Record a process that is already running, and its descendants.",
     attach_command},
    {"list", "[OPTIONS] [DIR]", "List the runs in a folder, with how each went.", list_command},
    {"summary", "[OPTIONS] [RUN]", "Show what a run used, live or afterwards.", summary_command},
    {"report", "[OPTIONS] [RUN]", "Write one HTML file with findings, timelines and code.",
     report_command},
    {"export", "[OPTIONS] [RUN] --format FORMAT", "Write a run in another tool's format.",
     export_command},
    {"top", "[OPTIONS] [RUN]", "Watch a run in the terminal as it goes.", top_command},
    {"stacks", "[OPTIONS] [RUN | --pid PID]", "Show what each Python thread is doing, or last did.",
     stacks_command},
    {"compare", "[OPTIONS] RUN RUN...", "Show what changed between runs, and whether it is noise.",
     compare_command},
    {"check", "[OPTIONS] [RUN]", "Fail if a run broke a budget or has a finding, for CI.",
     check_command},
    {"prune", "[OPTIONS] [DIR]", "Delete finished runs that are no longer wanted.", prune_command},
    {"doctor", "", "Say what can and cannot be measured here, and how to fix it.", doctor_command},
    {"metrics", "", "List every figure, with its unit and meaning.", metrics_command},
    {"completions", "SHELL", "Print the script that makes Tab work in bash, zsh or fish.",
     completions_command},
});

std::string overview() {
  std::string text =
      "runvitals is a flight recorder for machine-learning jobs.\n\n"
      "Usage: runvitals COMMAND [OPTIONS] ...\n\nCommands:\n";
  for (const Command& command : kCommands)
    text += format("  {:13}{}\n", command.name, command.purpose);
  return text +
         "\nStart with `runvitals record python train.py`. "
         "`runvitals COMMAND --help` lists a command's options.\n";
}

int run(const Command& command, std::vector<std::string> words) {
  const bool is_record = command.run == record_command;
  try {
    Arguments arguments(command.usage(), std::string(command.purpose), std::move(words));
    return command.run(arguments);
  } catch (const Arguments::HelpShown&) {
    return 0;
  } catch (const UsageError& error) {
    warn(error.what());
    write_all(STDERR_FILENO, format("See `runvitals {} --help`.\n", command.name));
    return is_record ? kRecordFailure : kUsageError;
  } catch (const std::exception& error) {
    warn(error.what());
    return is_record ? kRecordFailure : kFailure;
  }
}

// The last of `words` is the one that is being typed.
Completion complete_line(std::span<const std::string> words) {
  const std::string typed = words.empty() ? "" : words.back();
  Completion completion(typed);
  if (words.size() <= 1 || (words.size() == 2 && words.front() == "help")) {
    for (const Command& command : kCommands) completion.offer(command.name, command.purpose);
    if (typed.starts_with('-')) {
      completion.offer("--help", "List the commands");
      completion.offer("--version", "Show the version");
    }
    return completion;
  }
  const auto* command = std::ranges::find(kCommands, words.front(), &Command::name);
  if (command == kCommands.end()) return completion;
  return complete(Arguments::syntax_of(command->usage(), command->run),
                  words.subspan(1, words.size() - 2), typed);
}

// Prints the text, and returns the exit status.
int print_or_fail(std::string_view text) {
  return write_all(STDOUT_FILENO, text) ? 0 : kFailure;
}

int dispatch(std::vector<std::string> words) {
  if (words.size() == 2 && words.front() == "help") words = {words.back(), "--help"};
  if (words.empty()) {
    write_all(STDERR_FILENO, overview());
    return kUsageError;
  }
  const std::string& name = words.front();
  if (name == "gpu-reader") return run_gpu_reader();
  if (name == "watcher") return run_watcher({words.begin() + 1, words.end()});
  if (name == "complete") return print_or_fail(complete_line(std::span(words).subspan(1)).text());
  if (name == "--version" || name == "-V") return print_or_fail(format("runvitals {}\n", kVersion));
  if (name == "--help" || name == "-h" || name == "help") return print_or_fail(overview());
  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  if (command != kCommands.end()) return run(*command, {words.begin() + 1, words.end()});
  warn(
      format("'{}' is not a command. To record a job, put `runvitals record` before it; "
             "`runvitals --help` lists the rest.",
             name));
  return kUsageError;
}

}  // namespace
}  // namespace rv

int main(int count, char** arguments) {
  rv::remember_arguments(count, arguments);
  return rv::dispatch({arguments + std::min(count, 1), arguments + count});
}
