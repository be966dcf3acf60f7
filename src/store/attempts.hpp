#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/launch.hpp"
#include "store/run_directory.hpp"

// How recorders that know nothing of each other come to share an attempt, by file names alone.
namespace rv {

// What a recording's name says of its writer: `node7`, or `node7_3fa9c2e1_5of8` for task 5 of 8.
struct Seat {
  std::string host;
  std::string launch;  // Empty for a recorder that is alone.
  int task = 0;
  int tasks = 0;
  bool is_self_numbered = false;  // It took the first number that was free on its host: `n0of8`.

  static Seat of(const RecordingPath& path);
  std::string name() const;
};

// The name under which a new recorder should try to create its first file. If another takes that
// name first, it asks again.
RecordingPath next_recording(const std::string& directory, const std::string& host,
                             const Launch& launch);

struct Attempt {
  int number = 1;
  std::vector<RecordingPath> recordings;  // In the order of their tasks.
};

// Oldest first. Files that were gathered from several disks may bear other numbers than their
// attempt's.
std::vector<Attempt> list_attempts(const std::string& directory);

}  // namespace rv
