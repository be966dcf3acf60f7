#pragma once

#include <string_view>

#include "model/stack_table.hpp"

// What well-known library frames say that a thread is doing.
namespace rv::findings {

// False for the stacks of an interpreter that is starting or shutting down.
bool runs_the_program(const StackTable& table, StackId stack);

// An event loop, a server or a prompt with nothing to do.
bool awaits_requests(const StackTable& table, StackId stack);

enum class DataWait {
  None,
  Loader,         // For a framework's data loader, which has workers.
  LoadingItself,  // In a data loader that has none.
  Results,        // For a pool or a queue, which may or may not carry training data.
};

DataWait data_wait_in(const StackTable& table, StackId stack);

// In `subprocess`, `multiprocessing` or their like.
bool awaits_children(const StackTable& table, StackId stack);
// In a `join` or an event's `wait`.
bool awaits_threads(const StackTable& table, StackId stack);
// In a library that talks to other ranks.
bool is_in_collective(const StackTable& table, StackId stack);
// That, a backward pass, which ends in one, or a wait for the GPU, on which they run.
bool awaits_ranks(const StackTable& table, StackId stack);
// Setting up a process group, or taking it down.
bool is_joining_ranks(const StackTable& table, StackId stack);
bool is_importing(const StackTable& table, StackId stack);
// A worker that fetches over the network.
bool is_on_network(const StackTable& table, StackId stack);
// A worker with no task, or with a result that nobody takes.
bool awaits_work(const StackTable& table, StackId stack);

}  // namespace rv::findings
