#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/subjects.hpp"

namespace rv::test {

inline constexpr Nanos kMadeBegan = 1000 * kSecond;
inline constexpr Nanos kMadeWallOffset = 1'700'000'000 * kSecond;
inline constexpr Nanos kMadeInterval = 100 * kMillisecond;
inline constexpr std::string_view kRoom = "room for a longer rank and pid";

// What one recorder sees of a data-parallel job.
struct Scene {
  int seconds = 0;
  int ranks = 1;
  int ranks_on_node = 1;
  bool is_held_up = false;       // Some rank of the job is late.
  std::optional<int> late_rank;  // Among these, if it is here.
  int seed = 0;
  int hung_seconds = 0;  // At the end.
};

// Writes its frames to a file. Returns the subjects that tell one recorder from another: processes,
// threads and GPUs. Each holds kRoom, so that a Stencil can change it.
std::vector<Subject> write_scene(const Scene& scene, const std::string& path);

// One of those subjects, as it is for a recorder whose ranks begin with `first_rank`.
Subject placed(Subject subject, int first_rank, int ranks_on_node);

}  // namespace rv::test
