// Prints docs/thresholds.md, from the tables of thresholds and of library functions.

#include <iostream>

#include "analysis/findings/thresholds.hpp"
#include "analysis/stacks/library_functions.hpp"
#include "model/format.hpp"

namespace rv::findings {
namespace {

std::string show_value(std::string_view unit, double value) {
  constexpr double kDay = 86400.0 * kSecond;
  if (unit == "Time" && value >= kDay) return format("{:g} days", value / kDay);
  if (unit == "Time") return format("{:g} s", value / kSecond);
  if (unit == "Share") return format("{:g}%", 100 * value);
  if (unit == "Percent") return format("{:g}%", value);
  if (unit == "Bytes") return format("{:g} MiB", value / (1 << 20));
  return format("{:g}{}", value, unit == "Factor" ? " times" : "");
}

void print_thresholds() {
#define SECTION(title) std::cout << "\n## " title "\n\n| Value | Decides |\n|---|---|\n";
#define THRESHOLD(Unit, name, value, meaning) \
  std::cout << "| " << show_value(#Unit, name) << " | " meaning " |\n";
#include "analysis/findings/thresholds.inc"
}

const char* meaning_of(Activity activity) {
  switch (activity) {
    case Activity::Importing: return "Importing";
    case Activity::AwaitingRequests: return "Waiting for a request or a command";
    case Activity::LoadingData: return "Loading data, with no workers";
    case Activity::AwaitingLoader: return "Waiting for a data loader";
    case Activity::AwaitingResults: return "Waiting for a pool's results";
    case Activity::AwaitingWork: return "A worker with nothing to do";
    case Activity::AwaitingChildren: return "Waiting for child processes";
    case Activity::AwaitingQueue: return "Waiting for a queue";
    case Activity::AwaitingThreads: return "Waiting for threads";
    case Activity::Network: return "Reading from the network";
    case Activity::AwaitingConsumers: return "Waiting until a queue's items are done";
    case Activity::AwaitingItem: return "Waiting for the next item of a queue";
    case Activity::HandlingConnection: return "A server's thread for one connection";
    case Activity::RunningTask: return "A worker of a pool or a loader";
    case Activity::TaskSleeping: return "An `asyncio` task that sleeps";
    case Activity::TaskBlocked: return "An `asyncio` task that waits for another";
    case Activity::TaskAwaitingPeer: return "An `asyncio` task that waits for a peer";
    case Activity::Collective: return "In a collective";
    case Activity::JoiningRanks: return "Setting up or ending a process group";
    case Activity::Backward: return "In a backward pass";
    case Activity::AwaitingGpu: return "Waiting for a GPU";
    case Activity::AtBarrier: return "Waiting at a barrier";
    case Activity::AwaitingPeer: return "Waiting for another thread or process";
    case Activity::SettingUp: return "Setting up";
    case Activity::StartingLoader: return "Starting or ending a loader's workers";
    case Activity::Compiling: return "Compiling";
    case Activity::Forward: return "In a forward pass";
    case Activity::Optimizing: return "In the optimizer";
    case Activity::RunningClosure: return "A training step that the optimizer calls";
    case Activity::Evaluating: return "Evaluating";
    case Activity::Saving: return "Saving a checkpoint";
    case Activity::Logging: return "Logging";
    case Activity::SpawnedRank: return "A rank that is numbered by the order of its start";
    case Activity::StartingChild: return "Where a forked worker's own code begins";
  }
  return "";
}

// The rows of one activity must be neighbours.
void print_meanings(const char* title, const auto& rows, const auto& show) {
  std::cout << format("\n## {}\n\n| Meaning | Names |\n|---|---", title);
  std::optional<Activity> row;
  for (const auto& known : rows) {
    std::cout << (known.activity == row
                      ? ", "
                      : format("{}|\n| {} | ", row ? " " : "", meaning_of(known.activity)))
              << show(known);
    row = known.activity;
  }
  std::cout << " |\n";
}

void print_library_functions() {
  print_meanings("Library functions", library_functions(), [](const LibraryFunction& known) {
    if (known.name.empty() || known.file.empty()) return format("`{}{}`", known.name, known.file);
    return format("`{}` in `{}`", known.name, known.file);
  });
  print_meanings("Native calls", native_calls(),
                 [](const NativeCall& known) { return format("`{}`", known.name); });
}

}  // namespace
}  // namespace rv::findings

int main() {
  std::cout << "# Thresholds\n\n"
               "The numbers and the library functions that decide [findings](findings.md). They "
               "may change\n"
               "between releases.\n";
  rv::findings::print_thresholds();
  rv::findings::print_library_functions();
}
