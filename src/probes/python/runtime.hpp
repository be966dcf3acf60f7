#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "probes/python/access.hpp"
#include "probes/python/layout.hpp"
#include "probes/python/remote_memory.hpp"

namespace rv::python {

// The CPython in one process.
struct Runtime {
  int pid = 0;
  RemoteMemory memory;
  Address address = 0;  // Of _PyRuntime.
  Layout layout;
};

struct NotPython {};

std::variant<NotPython, Runtime, Obstacle> find_runtime(int pid);

// Where the modules that may hold an interpreter start, given the text of /proc/PID/maps: the
// program, then any libpython.
std::vector<Address> candidate_modules(std::string_view maps, std::string_view program);

}  // namespace rv::python
