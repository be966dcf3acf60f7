#pragma once

#include <optional>
#include <string_view>

namespace rv {

// What a sleeping thread waits for, as far as its system call shows.
enum class Awaited {
  Other,
  Input,   // Its standard input, or a connection.
  Events,  // Any of several descriptors, as in an event loop.
};

// Parses /proc/PID/syscall. Empty for a thread that is running.
std::optional<Awaited> parse_blocking_call(std::string_view text);

}  // namespace rv
