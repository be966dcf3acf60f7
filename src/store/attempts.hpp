#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/launch.hpp"
#include "store/run_directory.hpp"

// Groups recordings into attempts. The recorders of one job do not communicate, so they find their
// attempt from the names of the files in the run's directory.
namespace rv {

// The part of a recording's file name that identifies its writer: `node7`, or `node7_3fa9c2e1_5of8`
// for task 5 of 8.
struct WriterName {
  std::string host;
  std::string launch;  // The launch's id. Empty for a job with one recorder.
  int task = 0;
  int tasks = 0;
  bool is_self_numbered = false;  // The recorder took the first free number on its host: `n0of8`.

  static WriterName of(const RecordingPath& path);
  std::string name() const;
};

// Returns the path at which a new recorder should try to create its first file. If another recorder
// takes that path first, call this again.
RecordingPath next_recording(const std::string& directory, const std::string& host,
                             const Launch& launch);

struct Attempt {
  int number = 1;
  std::vector<RecordingPath> recordings;  // In the order of their tasks.
};

// Returns the attempts, oldest first. If files were gathered from several disks, the numbers in
// their names may differ from their attempt's number.
std::vector<Attempt> list_attempts(const std::string& directory);

}  // namespace rv
