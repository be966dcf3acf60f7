#pragma once

#include <array>
#include <string>
#include <vector>

namespace rv::library {

// The `runvitals` that was installed with this library, or else the one on PATH. Throws Error.
std::string find_program();

// Starts a program in its own session, and not as a child, so that the caller's wait calls and
// SIGCHLD handler never see it. `descriptors` become its descriptors 0 to 4, and must all be above
// 4. Returns its pid, or throws Error.
int spawn_detached(const std::string& program, std::vector<std::string> arguments,
                   const std::array<int, 5>& descriptors);

}  // namespace rv::library
