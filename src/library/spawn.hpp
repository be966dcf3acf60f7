#pragma once

#include <array>
#include <string>
#include <vector>

namespace rv::library {

// The `runvitals` that was installed with this library, or else the one on PATH. Throws Error.
std::string find_program();

// Starts a program in a session of its own, and not as a child: the caller's wait calls and SIGCHLD
// handler see nothing of it. `descriptors` become its 0 to 4, and must lie above those. Returns its
// pid, or throws Error.
int spawn_detached(const std::string& program, std::vector<std::string> arguments,
                   const std::array<int, 5>& descriptors);

}  // namespace rv::library
