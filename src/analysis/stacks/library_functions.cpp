#include "analysis/stacks/library_functions.hpp"

#include <algorithm>
#include <array>
#include <bitset>

#include "analysis/stacks/python_paths.hpp"

namespace rv {
namespace {

using enum Activity;

constexpr auto kLibraryFunctions = std::to_array<LibraryFunction>({
    {Importing, "<frozen importlib._bootstrap>", "_find_and_load"},
    {AwaitingRequests, "asyncio/base_events.py", "_run_once", 1},
    {AwaitingRequests, "asyncio/runners.py", "run", 0},  // uvloop has no Python frames.
    {AwaitingRequests, "tornado/", "start", 0},
    {AwaitingRequests, "", "serve_forever", 3},
    {AwaitingRequests, "socketserver.py", "handle_request", 1},
    {AwaitingRequests, "socket.py", "accept", 0},
    {AwaitingRequests, "zmq/", "", 0},
    {AwaitingRequests, "grpc/", "wait_for_termination"},
    {AwaitingRequests, "gradio/", "block_thread"},
    {AwaitingRequests, "ipykernel/", "_input_request"},
    {AwaitingRequests, "cmd.py", "cmdloop", 3},
    {AwaitingRequests, "_pyrepl/", "readline"},
    {LoadingData, "torch/utils/data/_utils/fetch.py", "fetch"},
    {AwaitingLoader, "torch/utils/data/dataloader.py", "__next__"},
    {AwaitingLoader, "torch/utils/data/dataloader.py", "__iter__"},
    {AwaitingLoader, "accelerate/data_loader.py", "__iter__"},
    {AwaitingLoader, "lightning/pytorch/loops/fetchers.py", "__next__"},
    {AwaitingLoader, "tensorflow/python/data/ops/iterator_ops.py", "__next__"},
    {AwaitingResults, "multiprocessing/pool.py", "next", 2},
    {AwaitingResults, "multiprocessing/queues.py", "get"},
    {AwaitingResults, "concurrent/futures/_base.py", "result", 2},
    {AwaitingResults, "concurrent/futures/_base.py", "as_completed", 3},
    {AwaitingWork, "multiprocessing/queues.py", "get"},
    {AwaitingWork, "multiprocessing/queues.py", "put"},
    {AwaitingWork, "multiprocessing/resource_tracker.py"},
    {AwaitingWork, "multiprocessing/forkserver.py", "main"},
    {AwaitingChildren, "subprocess.py"},
    {AwaitingChildren, "multiprocessing/"},
    {AwaitingChildren, "concurrent/futures/"},
    {AwaitingChildren, "torch/multiprocessing/"},
    {AwaitingQueue, "queue.py"},
    {AwaitingItem, "queue.py", "get"},
    {AwaitingItem, "multiprocessing/queues.py", "get"},
    {AwaitingConsumers, "queue.py", "join"},
    {AwaitingConsumers, "multiprocessing/queues.py", "join"},
    {AwaitingThreads, "threading.py", "", 0},
    {HandlingConnection, "socketserver.py", "finish_request"},
    {RunningTask, "concurrent/futures/thread.py", "run"},
    {RunningTask, "concurrent/futures/process.py", "_process_worker"},
    {RunningTask, "multiprocessing/pool.py", "worker"},
    {RunningTask, "multiprocess/pool.py", "worker"},
    {RunningTask, "joblib/", "_process_worker"},
    {RunningTask, "torch/utils/data/_utils/worker.py", "_worker_loop"},
    {TaskSleeping, "asyncio/tasks.py", "sleep", 0},
    {TaskBlocked, "asyncio/locks.py", "acquire", 0},
    {TaskBlocked, "asyncio/queues.py", "put", 0},
    {TaskBlocked, "asyncio/queues.py", "join", 1},
    {TaskAwaitingPeer, "asyncio/streams.py"},
    {TaskAwaitingPeer, "asyncio/subprocess.py"},
    {TaskAwaitingPeer, "aiohttp/"},
    {TaskAwaitingPeer, "httpcore/"},
    {Network, "socket.py", "readinto"},
    {Network, "ssl.py"},
    {Network, "http/client.py"},
    {Network, "fsspec/asyn.py", "sync"},
    {Network, "urllib/request.py", "urlopen"},
    {Network, "requests/sessions.py", "request"},
    {Collective, "torch/distributed/distributed_c10d.py"},
    {Collective, "torch/distributed/_functional_collectives.py"},
    {Collective, "torch/distributed/utils.py", "", 0},
    {Collective, "torch/nn/parallel/distributed.py", "", 0},
    {Collective, "deepspeed/comm/"},
    {Collective, "horovod/", "synchronize"},
    {Collective, "jax/experimental/multihost_utils.py"},
    {Collective, "mpi4py/util/"},
    {JoiningRanks, "torch/distributed/distributed_c10d.py", "init_process_group"},
    {JoiningRanks, "torch/distributed/distributed_c10d.py", "destroy_process_group"},
    {JoiningRanks, "torch/nn/parallel/distributed.py", "__init__"},
    {Backward, "torch/autograd/graph.py", "_engine_run_backward", 0},
    {Backward, "torch/autograd/__init__.py", "backward", 0},
    {Backward, "torch/_tensor.py", "backward", 0},
    {Backward, "deepspeed/runtime/engine.py", "backward", 0},
    {AwaitingGpu, "torch/cuda/", "synchronize"},
    {AwaitingGpu, "torch/accelerator/", "synchronize"},
    {AwaitingGpu, "torch/amp/grad_scaler.py", "", 0},
    {AwaitingGpu, "torch/_tensor_str.py"},
    {AwaitingGpu, "torch/_tensor.py", "__format__"},
    {AwaitingGpu, "jax/", "block_until_ready"},
    {AwaitingGpu, "jax/_src/array.py", "_value"},
    {AtBarrier, "threading.py", "_wait"},
    {SettingUp, "torch/optim/", "__init__"},
    {SettingUp, "torch/nn/modules/module.py", "_apply"},
    {SettingUp, "transformers/", "from_pretrained"},
    {SettingUp, "transformers/trainer.py", "__init__"},
    {SettingUp, "accelerate/accelerator.py", "prepare"},
    {SettingUp, "deepspeed/__init__.py", "initialize"},
    {SettingUp, "torch/cuda/__init__.py", "_lazy_init"},
    {StartingLoader, "torch/utils/data/dataloader.py", "_get_iterator"},
    {StartingLoader, "torch/utils/data/dataloader.py", "_shutdown_workers"},
    {Compiling, "torch/_dynamo/convert_frame.py"},
    {Compiling, "torch/_inductor/compile_fx.py", "compile_fx"},
    {Compiling, "torch/_inductor/compile_fx.py", "compile_fx_inner"},

    {Compiling, "torch/_inductor/async_compile.py"},
    {Compiling, "torch/jit/_script.py", "script"},
    {Compiling, "torch/jit/_trace.py", "trace"},
    {Compiling, "torch/utils/cpp_extension.py"},
    {Compiling, "triton/compiler/", "compile"},
    {Compiling, "jax/_src/pjit.py", "_infer_params"},
    {Compiling, "jax/_src/pjit.py", "_resolve_and_lower"},
    {Compiling, "jax/_src/interpreters/pxla.py", "compile"},
    {Compiling, "jax/_src/compiler.py"},
    {Compiling, "numba/core/dispatcher.py", "compile"},
    {Forward, "torch/nn/modules/module.py", "_wrapped_call_impl"},
    {Forward, "torch/nn/modules/module.py", "_call_impl"},
    {Forward, "torch/nn/functional.py"},
    {Forward, "torch/_dynamo/eval_frame.py", "compile_wrapper"},
    {Forward, "transformers/trainer.py", "compute_loss"},
    {Optimizing, "torch/optim/"},
    {Optimizing, "torch/nn/modules/module.py", "zero_grad"},
    {Optimizing, "torch/nn/utils/clip_grad.py"},
    {Optimizing, "torch/amp/grad_scaler.py"},
    {Optimizing, "accelerate/optimizer.py"},
    {Optimizing, "accelerate/accelerator.py", "clip_grad_norm_"},
    {Optimizing, "deepspeed/runtime/engine.py", "step"},
    {RunningClosure, "lightning/pytorch/loops/optimization/automatic.py", "closure"},
    {Evaluating, "transformers/trainer.py", "evaluate"},
    {Evaluating, "transformers/trainer.py", "predict"},
    {Evaluating, "lightning/pytorch/loops/evaluation_loop.py", "run"},
    {Evaluating, "ignite/engine/__init__.py", "evaluate_step"},
    {Saving, "torch/serialization.py", "save"},
    {Saving, "torch/distributed/checkpoint/state_dict_saver.py"},
    {Saving, "safetensors/", "save_file"},
    {Saving, "transformers/", "save_pretrained"},
    {Saving, "transformers/trainer.py", "_save_checkpoint"},
    {Saving, "transformers/trainer.py", "save_model"},
    {Saving, "accelerate/accelerator.py", "save_state"},
    {Saving, "lightning/pytorch/trainer/trainer.py", "save_checkpoint"},
    {Saving, "ignite/handlers/checkpoint.py", "__call__"},
    {Saving, "deepspeed/runtime/engine.py", "save_checkpoint"},
    {Saving, "orbax/checkpoint/", "save"},
    {Logging, "logging/__init__.py"},
    {Logging, "tqdm/std.py", "refresh"},
    {Logging, "torch/utils/tensorboard/"},
    {Logging, "tensorboardX/"},
    {Logging, "wandb/", "log"},
    {Logging, "mlflow/tracking/"},
    {Logging, "matplotlib/"},
    {Logging, "transformers/trainer.py", "log"},
    {Logging, "lightning/pytorch/core/module.py", "log"},
    {Logging, "lightning/pytorch/trainer/connectors/logger_connector/"},
    {Logging, "lightning/pytorch/callbacks/progress/"},
    {SpawnedRank, "torch/multiprocessing/spawn.py", "_wrap"},
    {StartingChild, "multiprocessing/process.py", "_bootstrap"},
});
static_assert(std::ranges::is_sorted(kLibraryFunctions, {}, &LibraryFunction::activity));

constexpr auto kNativeCalls = std::to_array<NativeCall>({
    {Collective, "allreduce"},
    {Collective, "Allreduce"},
    {Collective, "allgather"},
    {Collective, "Allgather"},
    {Collective, "Alltoall"},
    {Collective, "barrier"},
    {Collective, "Barrier"},
    {Collective, "bcast"},
    {Collective, "Bcast"},
    {Collective, "comm.gather"},
    {Collective, "comm.reduce"},
    {AwaitingGpu, "item"},
    {AwaitingGpu, "tolist"},
    {AwaitingGpu, "cpu"},
    {AwaitingGpu, "cuda"},
    {AwaitingGpu, "to"},
    {AwaitingGpu, "nonzero"},
    {AwaitingGpu, "synchronize"},
    {AwaitingGpu, "block_until_ready"},
    {AwaitingGpu, "float", true},
    {AwaitingGpu, "int", true},
    {AwaitingGpu, "bool", true},
    {AwaitingGpu, kTruthTest, true},
    {AwaitingPeer, "acquire"},
    {AwaitingPeer, "wait"},
    {AwaitingPeer, "Wait"},
    {AwaitingPeer, "Waitall"},
    {AwaitingPeer, "recv"},
    {AwaitingPeer, "Recv"},
    {AwaitingPeer, "Sendrecv"},
    {Saving, "pickle.dump"},
    {Logging, "print", true},
});

// A function as the table spells it.
struct Spelling {
  explicit Spelling(const Function& function)
      // Python 3.11 and later put the class before a method's name.
      : name(std::string_view(function.name).substr(function.name.rfind('.') + 1)),
        path(import_path(function.file)) {
    // Lightning is published under two names.
    constexpr std::string_view kOtherName = "pytorch_lightning/";
    if (path.starts_with(kOtherName)) path.replace(0, kOtherName.size(), "lightning/pytorch/");
  }

  bool matches(const LibraryFunction& known) const {
    return (known.name.empty() || known.name == name) &&
           (known.file.empty() ||
            (known.file.ends_with('/') ? path.starts_with(known.file) : path == known.file));
  }

  std::string_view name;
  std::string path;
};

std::vector<const LibraryFunction*> meanings_of(const Function& function) {
  const Spelling spelling(function);
  std::vector<const LibraryFunction*> found;
  for (const LibraryFunction& known : kLibraryFunctions) {
    if (spelling.matches(known)) found.push_back(&known);
  }
  return found;
}

using Activities = std::bitset<64>;
static_assert(std::ranges::all_of(kLibraryFunctions, [](const LibraryFunction& known) {
  return static_cast<std::size_t>(known.activity) < Activities().size();
}));

// Remembers the rows of each function of a table, and the activities of each of its stacks.
class RowsOfFunctions {
 public:
  // Valid until the next call on this thread.
  static RowsOfFunctions& of(const StackTable& table) {
    thread_local std::array<RowsOfFunctions, 4> latest;
    auto* found = std::ranges::find(latest, table.identity(), &RowsOfFunctions::table_identity_);
    if (found == latest.end()) *--found = RowsOfFunctions(table.identity());
    if (found != latest.begin()) std::rotate(latest.begin(), found, found + 1);
    return latest.front();
  }

  explicit RowsOfFunctions(std::uint64_t table_identity = 0) : table_identity_(table_identity) {}

  const std::vector<const LibraryFunction*>& at(const StackTable& table, FunctionId function) {
    if (function >= rows_.size()) rows_.resize(table.function_count());
    auto& rows = rows_[function];
    if (!rows) rows = meanings_of(table.function(function));
    return *rows;
  }

  Activities activities_in(const StackTable& table, StackId stack) {
    if (stack >= activities_.size()) activities_.resize(table.stack_count() + 1);
    auto& activities = activities_[stack];
    if (!activities) activities = find_activities(table, stack);
    return *activities;
  }

 private:
  Activities find_activities(const StackTable& table, StackId stack) {
    Activities found;
    if (stack == kEmptyStack) return found;
    if (const auto call = meaning_of_call(table.call_at(stack))) found.set(static_cast<int>(*call));
    for (int depth = 0; stack != kEmptyStack; stack = table.frame(stack).caller, ++depth) {
      const auto& rows = at(table, table.frame(stack).function);
      if (!rows.empty() && rows.back()->activity == StartingChild) break;
      for (const LibraryFunction* known : rows) {
        if (depth <= known->depth) found.set(static_cast<int>(known->activity));
      }
    }
    return found;
  }

  std::uint64_t table_identity_;
  std::vector<std::optional<Activities>> activities_;  // By stack.
  std::vector<std::optional<std::vector<const LibraryFunction*>>> rows_;
};

}  // namespace

std::span<const LibraryFunction> library_functions() {
  return kLibraryFunctions;
}

std::span<const NativeCall> native_calls() {
  return kNativeCalls;
}

const std::vector<const LibraryFunction*>& meanings_at(const StackTable& table, StackId stack) {
  return RowsOfFunctions::of(table).at(table, table.frame(stack).function);
}

std::optional<Activity> meaning_of_call(std::string_view call) {
  if (call.empty()) return std::nullopt;
  for (const NativeCall& known : kNativeCalls) {
    if (!call.ends_with(known.name)) continue;
    const std::string_view owner = call.substr(0, call.size() - known.name.size());
    if (owner.empty() || (!known.is_builtin && owner.ends_with('.'))) return known.activity;
  }
  return std::nullopt;
}

bool means(const StackTable& table, StackId stack, Activity activity) {
  return std::ranges::count(meanings_at(table, stack), activity, &LibraryFunction::activity) != 0;
}

bool is_in(const StackTable& table, StackId stack, Activity activity) {
  return RowsOfFunctions::of(table).activities_in(table, stack).test(static_cast<int>(activity));
}

bool runs_the_program(const StackTable& table, StackId stack) {
  while (table.frame(stack).caller != kEmptyStack) stack = table.frame(stack).caller;
  const std::string& root = table.function(table.frame(stack).function).name;
  return root == "<module>" || root == "_run_module_as_main";
}

std::optional<Activity> data_wait_in(const StackTable& table, StackId stack) {
  for (const Activity activity : {LoadingData, AwaitingLoader, AwaitingResults}) {
    if (is_in(table, stack, activity)) return activity;
  }
  return is_in(table, stack, AwaitingItem) ? std::optional(AwaitingResults) : std::nullopt;
}

bool awaits_threads(const StackTable& table, StackId stack) {
  return is_in(table, stack, AwaitingThreads) && !is_in(table, stack, AwaitingQueue) &&
         !is_in(table, stack, AwaitingChildren);
}

bool is_in_collective(const StackTable& table, StackId stack) {
  return is_in(table, stack, Collective) && !is_in(table, stack, Importing);
}

bool awaits_ranks(const StackTable& table, StackId stack) {
  return is_in_collective(table, stack) || is_in(table, stack, Backward) ||
         is_in(table, stack, AwaitingGpu);
}

}  // namespace rv
