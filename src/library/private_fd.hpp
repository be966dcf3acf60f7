#pragma once

#include <sys/types.h>

#include <cstdint>

#include "os/file.hpp"

namespace rv::library {

// Returns a number that changes in the child of each fork. It is never 0.
std::uint32_t fork_generation();

// A descriptor that the library holds inside the user's program. It is closed in the child of a
// fork. If the program closes it and reuses its number, the new file is left alone.
class PrivateFd {
 public:
  PrivateFd() = default;
  explicit PrivateFd(Fd descriptor);
  PrivateFd(PrivateFd&& other) noexcept { *this = std::move(other); }
  PrivateFd& operator=(PrivateFd&& other) noexcept;
  ~PrivateFd();

  // Returns -1 once the descriptor is no longer ours.
  int get() const;

 private:
  int number_ = -1;
  ino_t inode_ = 0;
  std::uint32_t generation_ = 0;
};

// Moves a descriptor above the standard streams and the watcher's sockets. If the job has closed a
// standard stream, its output must not end up in one of our descriptors.
Fd above_reserved_fds(Fd descriptor);

}  // namespace rv::library
