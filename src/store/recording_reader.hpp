#pragma once

#include <memory>
#include <optional>

#include "store/recording_sink.hpp"
#include "store/run_directory.hpp"

namespace rv {

class SegmentReader;

// Streams one recorder's files. Damage and missing parts become notices.
class RecordingReader {
 public:
  explicit RecordingReader(RecordingPath path);
  RecordingReader(RecordingReader&&) noexcept;
  ~RecordingReader();

  // Sends what was written since the last call. Throws Error if a file cannot be opened, or has a
  // format that only a later version can read. Past the deadline, it stops between two chunks and
  // returns false; the next call goes on from there.
  bool read(RecordingSink& sink, Nanos deadline = kForever);

  const RecordingPath& path() const { return path_; }

 private:
  std::vector<int> segments_to_read() const;

  RecordingPath path_;
  int segment_number_ = -1;
  std::unique_ptr<SegmentReader> segment_;
};

// Whether a notice is one that the reader gives for a file that was harmed after it was written.
bool tells_of_damage(std::string_view notice);

// Reads only the header. Empty if no file has a whole one.
std::optional<RunHeader> read_header(const RecordingPath& path);

struct HeaderAndEnding {
  std::optional<RunHeader> header;
  std::optional<RunEnding> ending;  // Empty if there is none yet.
};

// Reads only the first and the last frame of the files that were listed.
HeaderAndEnding read_header_and_ending(const RecordingPath& path);

}  // namespace rv
