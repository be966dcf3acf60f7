#include "probes/python/inspection/inspection.hpp"

#include "os/clock.hpp"
#include "probes/python/inspection/inspected_interpreter.hpp"

namespace rv::python {
namespace {

constexpr Nanos kTimeBetweenSearches = kSecond;

std::unique_ptr<InspectedInterpreter> find_interpreter(int pid) {
  const auto found = find_runtime(pid);
  const auto* runtime = std::get_if<Runtime>(&found);
  return runtime == nullptr ? nullptr : InspectedInterpreter::find(*runtime);
}

// Follows a process from one interpreter to the next, as when it calls exec().
class ProcessInspector final : public Inspector {
 public:
  ProcessInspector(int pid, std::unique_ptr<InspectedInterpreter> interpreter)
      : pid_(pid), interpreter_(std::move(interpreter)) {}

  std::optional<ErrorReport> uncaught_error() override { return current().uncaught_error(); }
  std::vector<ErrorReport> handled_errors() override { return current().handled_errors(); }
  void find_awaited_threads(std::span<ThreadWait> threads,
                            std::span<const std::uint64_t> futexes) override {
    current().find_awaited_threads(threads, futexes);
  }
  std::vector<TaskWait> suspended_tasks() override { return current().suspended_tasks(); }
  Versions versions() override { return current().versions(); }

 private:
  Inspector& current() {
    if (interpreter_->is_gone() && monotonic_now() >= search_due_) {
      search_due_ = monotonic_now() + kTimeBetweenSearches;
      if (auto next = find_interpreter(pid_)) interpreter_ = std::move(next);
    }
    return *interpreter_;
  }

  int pid_;
  std::unique_ptr<InspectedInterpreter> interpreter_;
  Nanos search_due_ = 0;
};

}  // namespace

std::unique_ptr<Inspector> Inspector::open(int pid) {
  auto interpreter = find_interpreter(pid);
  if (!interpreter) return nullptr;
  return std::make_unique<ProcessInspector>(pid, std::move(interpreter));
}

}  // namespace rv::python
