#include "analysis/findings/stack_patterns.hpp"

#include <algorithm>
#include <initializer_list>

#include "analysis/python_paths.hpp"

namespace rv::findings {
namespace {

constexpr int kAnyDepth = 1 << 20;

// A function in a library's file. An empty name or file matches any, and a file that ends with a
// slash matches a whole package.
struct Pattern {
  std::string_view file;
  std::string_view name;
  int depth = kAnyDepth;  // How many frames may lie inside it.

  bool matches(const Function& function) const {
    if (!function.name.ends_with(name) || function.file.find(file) == std::string::npos)
      return false;
    // Python 3.11 and later put the class before a method's name.
    const std::string_view own_name =
        std::string_view(function.name).substr(function.name.rfind('.') + 1);
    if (!name.empty() && name != own_name) return false;
    const std::string_view path = import_path(function.file);
    return file.empty() || (file.ends_with('/') ? path.starts_with(file) : path == file);
  }
};

// The frames that a forked child took over from its parent are not looked at.
bool holds(const StackTable& table, StackId stack, std::initializer_list<Pattern> patterns) {
  constexpr Pattern kStartOfChild{"multiprocessing/process.py", "_bootstrap"};
  for (int depth = 0; stack != kEmptyStack; stack = table.frame(stack).caller, ++depth) {
    const Function& function = table.function(table.frame(stack).function);
    if (kStartOfChild.matches(function)) break;
    const auto matches = [&](const Pattern& one) {
      return depth <= one.depth && one.matches(function);
    };
    if (std::ranges::any_of(patterns, matches)) return true;
  }
  return false;
}

}  // namespace

bool runs_the_program(const StackTable& table, StackId stack) {
  while (table.frame(stack).caller != kEmptyStack) stack = table.frame(stack).caller;
  const std::string& root = table.function(table.frame(stack).function).name;
  return root == "<module>" || root == "_run_module_as_main";
}

bool awaits_requests(const StackTable& table, StackId stack) {
  return holds(table, stack,
               {{"asyncio/base_events.py", "_run_once", 1},
                {"asyncio/runners.py", "run", 0},  // uvloop has no Python frames.
                {"tornado/", "start", 0},
                {"", "serve_forever", 3},
                {"socketserver.py", "handle_request", 1},
                {"socket.py", "accept", 0},
                {"zmq/", "", 0},
                {"grpc/", "wait_for_termination"},
                {"gradio/", "block_thread"},
                {"ipykernel/", "_input_request"},
                {"cmd.py", "cmdloop", 3},
                {"_pyrepl/", "readline"}});
}

DataWait data_wait_in(const StackTable& table, StackId stack) {
  constexpr std::string_view kLoader = "torch/utils/data/dataloader.py";
  if (holds(table, stack, {{"torch/utils/data/_utils/fetch.py", "fetch"}}))
    return DataWait::LoadingItself;
  if (holds(table, stack,
            {{kLoader, "__next__"},
             {kLoader, "__iter__"},
             {"tensorflow/python/data/ops/iterator_ops.py", "__next__"}})) {
    return DataWait::Loader;
  }
  return holds(table, stack,
               {{"multiprocessing/pool.py", "next", 2},
                {"multiprocessing/queues.py", "get"},
                {"concurrent/futures/_base.py", "result", 2},
                {"concurrent/futures/_base.py", "as_completed", 3}})
             ? DataWait::Results
             : DataWait::None;
}

bool awaits_children(const StackTable& table, StackId stack) {
  return holds(table, stack,
               {{"subprocess.py"},
                {"multiprocessing/"},
                {"concurrent/futures/"},
                {"torch/multiprocessing/"}});
}

bool awaits_threads(const StackTable& table, StackId stack) {
  const bool is_queue = holds(table, stack, {{"queue.py"}}) || awaits_children(table, stack);
  return !is_queue && holds(table, stack, {{"threading.py", "", 0}});
}

bool is_in_collective(const StackTable& table, StackId stack) {
  return holds(table, stack,
               {{"torch/distributed/distributed_c10d.py"},
                {"torch/distributed/_functional_collectives.py"},
                {"torch/distributed/utils.py", "", 0},
                {"torch/nn/parallel/distributed.py", "", 0},
                {"deepspeed/comm/"},
                {"horovod/", "synchronize"},
                {"jax/experimental/multihost_utils.py"},
                {"mpi4py/util/"}}) &&
         !is_importing(table, stack);
}

bool awaits_ranks(const StackTable& table, StackId stack) {
  return is_in_collective(table, stack) ||
         holds(table, stack,
               {{"torch/autograd/graph.py", "_engine_run_backward", 0},
                {"torch/autograd/__init__.py", "backward", 0},
                {"torch/cuda/", "synchronize"},
                {"torch/accelerator/", "synchronize"},
                {"jax/", "block_until_ready"}});
}

bool is_joining_ranks(const StackTable& table, StackId stack) {
  constexpr std::string_view kGroups = "torch/distributed/distributed_c10d.py";
  return holds(table, stack,
               {{kGroups, "init_process_group"},
                {kGroups, "destroy_process_group"},
                {"torch/nn/parallel/distributed.py", "__init__"}});
}

bool is_importing(const StackTable& table, StackId stack) {
  return holds(table, stack, {{"<frozen importlib._bootstrap>", "_find_and_load"}});
}

bool is_on_network(const StackTable& table, StackId stack) {
  return holds(
      table, stack,
      {{"socket.py", "readinto"}, {"ssl.py"}, {"http/client.py"}, {"fsspec/asyn.py", "sync"}});
}

bool awaits_work(const StackTable& table, StackId stack) {
  return holds(table, stack,
               {{"multiprocessing/queues.py", "get"},
                {"multiprocessing/queues.py", "put"},
                {"multiprocessing/resource_tracker.py"},
                {"multiprocessing/forkserver.py", "main"}});
}

}  // namespace rv::findings
