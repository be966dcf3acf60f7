#pragma once

#include <sys/types.h>

#include <cstdint>

#include "os/file.hpp"

namespace rv::library {

// Changes in the child of each fork. It is never 0.
std::uint32_t fork_generation();

// A descriptor that the library keeps inside someone else's program. It closes in the child of a
// fork, and is left alone if the program has closed it and given its number to something else.
class PrivateFd {
 public:
  PrivateFd() = default;
  explicit PrivateFd(Fd descriptor);
  PrivateFd(PrivateFd&& other) noexcept { *this = std::move(other); }
  PrivateFd& operator=(PrivateFd&& other) noexcept;
  ~PrivateFd();

  // -1 once it is no longer ours.
  int get() const;

 private:
  int number_ = -1;
  ino_t inode_ = 0;
  std::uint32_t generation_ = 0;
};

// A copy above the standard streams and the watcher's sockets: where the job has closed a stream,
// what it prints must not land in a descriptor of ours.
Fd moved_up(Fd descriptor);

}  // namespace rv::library
