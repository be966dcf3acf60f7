#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/time.hpp"

namespace rv {

// The files of one recorder: attempt-2.node7.0000.vitals, then .0001.vitals and so on.
struct RecordingPath {
  std::string directory;
  int attempt = 1;
  std::string writer;  // A WriterName. It has only letters, digits, '-' and '_'.
  // The numbers of its files when the directory was listed, if it came from a listing. They spare
  // each of a thousand recordings a listing of its own.
  std::vector<int> listed;

  struct Extent {
    std::int64_t bytes = 0;
    Nanos written_wall = 0;  // The time of the last write, by the file system's clock.
  };

  std::string segment(int number) const;
  // The numbers of the files that exist, in order.
  std::vector<int> segments() const;
  Extent extent() const;

  bool operator==(const RecordingPath& other) const {
    return attempt == other.attempt && writer == other.writer && directory == other.directory;
  }
};

// Ordered by attempt, then by writer. Empty if the directory holds none or cannot be read.
std::vector<RecordingPath> list_recordings(const std::string& directory);

// The names of those recordings' files.
std::vector<std::string> list_recording_files(const std::string& directory);

// Returns the current time by the clock that dates the directory's files, which may be a file
// server's.
Nanos disk_time(const std::string& directory);

// Returns $RUNVITALS_DIR, or runvitals-runs if that is not set.
std::string runs_directory();

// Whether $RUNVITALS_DISABLE is set to anything other than "", "0", "false", "no" or "off".
bool recording_is_disabled();
// Whether an environment variable is set, and not to 0, false, no or off.
bool is_switched_on(const char* name);

// Keeps letters, digits, '-', '_' and what is in `also`, and replaces the rest with '-'.
std::string safe_file_name(std::string_view text, std::string_view also = "");

}  // namespace rv
