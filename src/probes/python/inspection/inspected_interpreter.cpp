#include "probes/python/inspection/inspected_interpreter.hpp"

#include <algorithm>

#include "probes/python/inspection/error_reader.hpp"
#include "probes/python/inspection/lock_holders.hpp"
#include "probes/python/inspection/mutex_holder.hpp"
#include "probes/python/inspection/task_reader.hpp"
#include "probes/python/interpreter/objects.hpp"
#include "probes/python/threads/thread_list.hpp"

namespace rv::python {
namespace {

constexpr int kMostRunningGenerators = 256;
constexpr int kMostErrorsToRead = 32;
constexpr int kReadsToTrustCaughtError = 4;

}  // namespace

std::unique_ptr<InspectedInterpreter> InspectedInterpreter::find(const Runtime& runtime) {
  const Layout& layout = runtime.layout;
  const Address interpreter = main_interpreter(runtime);
  const Address sys = runtime.memory.pointer(interpreter + layout.interpreter_sys);
  if (read_string(runtime, read_item(runtime, sys, "__name__").value_or(0)) != "sys")
    return nullptr;
  return std::make_unique<InspectedInterpreter>(runtime, interpreter, sys);
}

InspectedInterpreter::InspectedInterpreter(const Runtime& runtime, Address interpreter, Address sys)
    : runtime_(runtime),
      interpreter_(interpreter),
      sys_(sys),
      objects_(runtime_),
      last_value_(runtime_, sys, "last_value") {}

std::optional<ErrorReport> InspectedInterpreter::uncaught_error() {
  const auto error = last_value_.value();
  is_gone_ = !error;
  if (!error || *error == 0) return std::nullopt;
  objects_.begin();
  auto report = read_uncaught_error(objects_, *error);
  if (!report || last_value_.value() != error) return std::nullopt;
  return report;
}

std::vector<ErrorReport> InspectedInterpreter::handled_errors() {
  const Layout& layout = runtime_.layout;
  list_thread_states();
  std::vector<ErrorReport> reports;
  int errors_read = 0;
  for (const Address state : thread_states_) {
    // Each running generator adds an item, which is empty unless it handles an exception itself.
    Address item = copied_pointer(state + layout.thread_handled);
    for (int depth = 0; item != 0 && depth < kMostRunningGenerators;
         ++depth, item = copied_pointer(item + layout.handled_previous)) {
      const Address slot = item + layout.handled_value;
      const Address error = copied_pointer(slot);
      if (error == 0 || error == none_) continue;
      objects_.begin();
      if (objects_.is(error, "NoneType")) {
        none_ = error;
        continue;
      }
      if (auto report = read_steady_error(slot, error)) reports.push_back(std::move(*report));
      ++errors_read;
      break;
    }
    if (errors_read == kMostErrorsToRead) break;
  }
  return reports;
}

// A loop can free an exception and make the next at the same address, many times during one read.
// So a caught error counts only if it reads the same several times. A fatal one is not in a loop.
std::optional<ErrorReport> InspectedInterpreter::read_steady_error(Address slot, Address error) {
  std::optional<ErrorReport> last;
  int equal_reads = 0;
  for (int reads = 0; reads <= kReadsToTrustCaughtError; ++reads) {
    auto report = read_handled_error(objects_, error);
    if (const Address current = objects_.pointer(slot); current != error) {
      error = current;
      last.reset();
      continue;
    }
    if (!report || report->fate != ErrorReport::Fate::Caught) return report;
    equal_reads = report == last ? equal_reads + 1 : 1;
    if (equal_reads == kReadsToTrustCaughtError) return report;
    last = std::move(report);
  }
  return std::nullopt;
}

void InspectedInterpreter::find_awaited_threads(std::span<ThreadWait> threads,
                                                std::span<const std::uint64_t> futexes) {
  const std::size_t count = std::min(threads.size(), futexes.size());
  if (std::ranges::all_of(futexes, [](Address futex) { return futex == 0; })) return;
  std::vector<AwaitedThread> found(count);
  LockHolders first(objects_);
  for (std::size_t index = 0; index < count; ++index) {
    found[index] = first.awaited_by(threads[index].tid, futexes[index]);
  }
  // A holder may be running, so an answer counts only if a second look gives it too.
  std::optional<LockHolders> second;
  for (std::size_t index = 0; index < count; ++index) {
    ThreadWait& thread = threads[index];
    if (found[index].tid == 0) {
      thread.awaited_thread = mutex_holder(runtime_.pid, futexes[index]);
      continue;
    }
    if (!second) second.emplace(objects_);
    if (second->awaited_by(thread.tid, futexes[index]) != found[index]) continue;
    thread.awaited_thread = found[index].tid;
    thread.is_join = found[index].is_join;
  }
}

// Returns 0 if it is not imported. `item` remembers the search.
Address InspectedInterpreter::find_module(std::optional<WatchedItem>& item, std::string_view name) {
  is_gone_ = !last_value_.value();
  if (!item) {
    const auto modules = read_item(runtime_, sys_, "modules");
    if (!modules) return 0;
    item.emplace(runtime_, *modules, name);
  }
  return item->value().value_or(0);
}

Versions InspectedInterpreter::versions() {
  const Address torch = find_module(torch_version_module_, "torch.version");
  objects_.begin();
  const auto text = [&](Address object) { return objects_.text(object).value_or(""); };
  Versions versions{.python = text(read_item(runtime_, sys_, "version").value_or(0))};
  // A module that is still being imported may have only its first names.
  if (const Address cuda = torch == 0 ? 0 : objects_.attribute(torch, "cuda")) {
    versions.pytorch = text(objects_.attribute(torch, "__version__"));
    versions.cuda = text(cuda);
  }
  return versions;
}

std::vector<TaskWait> InspectedInterpreter::suspended_tasks() {
  const Address module = find_module(tasks_module_, "asyncio.tasks");
  if (module == 0) return {};
  list_thread_states();
  objects_.begin();
  return read_suspended_tasks(objects_, module, thread_states_);
}

// Lists them oldest first. The states of the last list are copied in one system call.
void InspectedInterpreter::list_thread_states() {
  const Layout& layout = runtime_.layout;
  const std::size_t size = kWord + std::max(layout.thread_handled,
                                            layout.thread_first_handled + layout.handled_previous);
  memory_copy_.clear();
  memory_copy_.add(interpreter_ + layout.interpreter_threads, kWord);
  for (const Address state : thread_states_) memory_copy_.add(state, size);
  runtime_.memory.fill({&memory_copy_});

  thread_states_.clear();
  for (Address next = copied_pointer(interpreter_ + layout.interpreter_threads);
       next != 0 && thread_states_.size() < ThreadList::kMostThreads &&
       copied_pointer(next + layout.thread_interpreter) == interpreter_;
       next = copied_pointer(next + layout.thread_next)) {
    thread_states_.push_back(next);
  }
  std::ranges::reverse(thread_states_);
  is_gone_ = thread_states_.empty();
}

Address InspectedInterpreter::copied_pointer(Address address) const {
  const std::string_view bytes = memory_copy_.find(address, kWord);
  return bytes.empty() ? runtime_.memory.pointer(address) : field(bytes, 0);
}

}  // namespace rv::python
