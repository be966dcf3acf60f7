#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "model/stack_table.hpp"

// What we know of Python libraries: what a thread is doing when one of their functions is on its
// stack.
namespace rv {

enum class Activity {
  Importing,
  AwaitingRequests,  // An event loop, a server or a prompt with nothing to do.
  LoadingData,       // In a data loader that has no workers.
  AwaitingLoader,
  AwaitingResults,  // From a pool or a queue, which may or may not carry training data.
  AwaitingWork,     // A worker with no task, or with a result that nobody takes.
  AwaitingChildren,
  AwaitingQueue,
  AwaitingItem,
  AwaitingConsumers,  // Until a queue's last item is done.
  AwaitingThreads,
  HandlingConnection,
  RunningTask,  // A worker of a pool or a loader, whether or not it has a task now.
  TaskSleeping,
  TaskBlocked,  // An `asyncio` task that only another task can let go on.
  TaskAwaitingPeer,
  Network,
  Collective,
  JoiningRanks,  // Setting up a process group, or taking it down.
  Backward,
  AwaitingGpu,
  AtBarrier,     // Of `threading` or `multiprocessing`.
  AwaitingPeer,  // In a native call that only another thread or process can end.
  SettingUp,
  StartingLoader,  // Starting a data loader's workers, or ending them.
  Compiling,
  Forward,
  Optimizing,
  RunningClosure,  // An optimizer calls back into the training step.
  Evaluating,
  Saving,
  Logging,
  SpawnedRank,    // In a rank that got its number as an argument.
  StartingChild,  // Frames outside this one are those of the process that forked this one.
};

struct LibraryFunction {
  static constexpr int kAnyDepth = 1 << 20;

  Activity activity;
  std::string_view file;  // Empty matches any file, and a trailing slash a whole package.
  std::string_view name;  // Empty matches any function.
  int depth = kAnyDepth;  // How many frames may lie inside it.
};

// A call into native code. The name matches a whole call, or its end after a dot.
struct NativeCall {
  Activity activity;
  std::string_view name;
  bool is_builtin = false;  // It does not match a method.
};

std::span<const LibraryFunction> library_functions();
std::span<const NativeCall> native_calls();

// Both return what the tables say of one frame. The first is valid until another table is used.
const std::vector<const LibraryFunction*>& meanings_at(const StackTable& table, StackId stack);
std::optional<Activity> meaning_of_call(std::string_view call);

// Returns whether the table lists the innermost function under this activity, at whatever depth.
bool means(const StackTable& table, StackId stack, Activity activity);

// Returns whether a thread with this stack is in the activity.
bool is_in(const StackTable& table, StackId stack, Activity activity);

// Returns false for the stacks of an interpreter that is starting or shutting down.
bool runs_the_program(const StackTable& table, StackId stack);

// Returns LoadingData, AwaitingLoader or AwaitingResults: the first of them that the thread is in.
std::optional<Activity> data_wait_in(const StackTable& table, StackId stack);

// Returns whether the thread is in a `join` or an event's `wait`, and not in a queue that uses one.
bool awaits_threads(const StackTable& table, StackId stack);

bool is_in_collective(const StackTable& table, StackId stack);
// A backward pass counts, since it ends in a collective, and so does a wait for the GPU.
bool awaits_ranks(const StackTable& table, StackId stack);

}  // namespace rv
