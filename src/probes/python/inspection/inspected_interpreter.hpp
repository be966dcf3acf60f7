#pragma once

#include <memory>

#include "probes/python/inspection/inspection.hpp"
#include "probes/python/inspection/object_reader.hpp"
#include "probes/python/interpreter/dicts.hpp"

namespace rv::python {

// Inspects the main interpreter of one runtime.
class InspectedInterpreter final : public Inspector {
 public:
  // Null until the interpreter has made its `sys` module.
  static std::unique_ptr<InspectedInterpreter> find(const Runtime& runtime);
  InspectedInterpreter(const Runtime& runtime, Address interpreter, Address sys);

  // Whether it has ended, or the process has become another program.
  bool is_gone() const { return is_gone_; }

  std::optional<ErrorReport> uncaught_error() override;
  std::vector<ErrorReport> handled_errors() override;
  void find_awaited_threads(std::span<ThreadWait> threads,
                            std::span<const std::uint64_t> futexes) override;
  std::vector<TaskWait> suspended_tasks() override;
  Versions versions() override;

 private:
  std::optional<ErrorReport> read_steady_error(Address slot, Address error);
  Address find_module(std::optional<WatchedItem>& item, std::string_view name);
  void list_thread_states();
  Address copied_pointer(Address address) const;

  Runtime runtime_;
  Address interpreter_;
  Address sys_;
  ObjectReader objects_;
  WatchedItem last_value_;
  std::optional<WatchedItem> tasks_module_;
  std::optional<WatchedItem> torch_version_module_;
  std::vector<Address> thread_states_;
  MemoryCopy memory_copy_;
  Address none_ = 0;
  bool is_gone_ = false;
};

}  // namespace rv::python
