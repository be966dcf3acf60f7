#pragma once

#include <cstddef>

namespace rv {

// What the reader of one recording must know of the others, to choose how much to replay.
struct RunShape {
  static constexpr std::size_t kMostReplayedFreely = 60;

  std::size_t recordings = 1;
  bool has_succeeded = false;

  // Of a wide run's recordings, only a little of each can be replayed.
  bool is_wide() const { return recordings > kMostReplayedFreely; }
};

}  // namespace rv
