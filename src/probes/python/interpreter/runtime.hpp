#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "probes/python/interpreter/access.hpp"
#include "probes/python/interpreter/layout.hpp"
#include "probes/python/interpreter/remote_memory.hpp"

namespace rv::python {

// The CPython runtime in one process.
struct Runtime {
  int pid = 0;
  RemoteMemory memory;
  Address address = 0;  // The address of _PyRuntime.
  Layout layout;
};

struct NotPython {};

std::variant<NotPython, Runtime, StackProblem> find_runtime(int pid);

// The address of the main interpreter's state, or 0.
Address main_interpreter(const Runtime& runtime);

// Returns the start addresses of the modules that may hold an interpreter: the program, then any
// libpython. `maps` is the text of /proc/PID/maps.
std::vector<Address> candidate_modules(std::string_view maps, std::string_view program);

}  // namespace rv::python
