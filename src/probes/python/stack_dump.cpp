#include "probes/python/stack_dump.hpp"

#include <algorithm>
#include <map>

#include "model/format.hpp"
#include "os/clock.hpp"
#include "probes/python/threads/python_process.hpp"

namespace rv {
namespace {

constexpr Nanos kTimeout = 200 * kMillisecond;
constexpr int kHighestPid = 1 << 22;  // A higher pid would overflow a CPU clock's id.

StackDump failure(StackDump::Outcome outcome, std::string problem) {
  return {.outcome = outcome, .problem = std::move(problem)};
}

bool improves(const StackTable& table, const ThreadState& fresh, const ThreadState& kept) {
  return kept.shortened &&
         (!fresh.shortened || table.frames(fresh.stack).size() > table.frames(kept.stack).size());
}

}  // namespace

StackDump dump_stacks(int pid) {
  using enum StackDump::Outcome;
  if (pid <= 0 || pid > kHighestPid || !process_cpu_time(pid)) {
    return failure(Unreadable, format("There is no process {}. Check its id with ps.", pid));
  }
  const auto found = python::find_runtime(pid);
  if (const auto* problem = std::get_if<python::StackProblem>(&found)) {
    return failure(Unreadable, format("The stacks of process {} cannot be read: {}. {}", pid,
                                      problem->cause, problem->remedy));
  }
  const auto* runtime = std::get_if<python::Runtime>(&found);
  if (runtime == nullptr) {
    return failure(NotPython, format("Process {} is not running Python. If it is a shell or a "
                                     "launcher, name one of its children.",
                                     pid));
  }

  const python::Layout& layout = runtime->layout;
  StackDump dump{.python = format("3.{}{}", layout.minor, layout.free_threaded ? "t" : "")};
  python::PythonProcess process(*runtime);
  std::map<int, StackDump::Thread> best;
  const auto is_whole = [](const auto& entry) { return !entry.second.state.shortened; };
  const Nanos start = monotonic_now();
  for (Nanos now = start; now - start < kTimeout; now = monotonic_now()) {
    process.sample({.now = now, .span = kMillisecond, .table = dump.table, .thorough = true},
                   kForever);
    for (const auto& [tid, thread] : process.threads()) {
      if (thread.run_state() == RunState::Unknown) continue;
      const StackDump::Thread fresh{tid, thread.name(), process.state_of(thread)};
      const auto [kept, is_new] = best.try_emplace(tid, fresh);
      if (!is_new && improves(dump.table, fresh.state, kept->second.state)) kept->second = fresh;
    }
    if (!best.empty() && std::ranges::all_of(best, is_whole)) break;
    const timespec pause = to_timespec(kMillisecond);
    nanosleep(&pause, nullptr);
  }
  if (best.empty()) {
    return failure(NotPython, format("Process {} has loaded Python, but no interpreter is running "
                                     "in it. Try again once it has started one.",
                                     pid));
  }
  for (auto& [tid, thread] : best) dump.threads.push_back(std::move(thread));
  return dump;
}

}  // namespace rv
