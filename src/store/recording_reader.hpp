#pragma once

#include <memory>
#include <optional>

#include "model/rollup.hpp"
#include "model/run.hpp"
#include "store/run_directory.hpp"

namespace rv {

// Receives a whole recording: its records, and also its header, chunk starts, rollups and ending.
class RecordingSink : public RecordSink {
 public:
  enum class ChunkUse {
    Records,  // Replay its records.
    Rollup,   // Send its rollup instead.
    Neither,
  };

  virtual void header(const RunHeader& /*header*/) {}
  virtual void chunk(const ClockPair& /*start*/) {}
  // Called for each complete chunk. An unfinished chunk is always replayed, and a chunk whose
  // records were dropped always sends its rollup. Events are always sent.
  virtual ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) { return ChunkUse::Records; }
  // Called after Rollup was chosen. Return true to get the chunk's records instead.
  virtual bool wants_records_of(const Rollup& /*rollup*/) { return false; }
  virtual void rollup(const Rollup& /*rollup*/) {}
  virtual void ending(const RunEnding& /*ending*/) {}
};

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
  class Segment;

  std::vector<int> segments_to_read() const;

  RecordingPath path_;
  int segment_number_ = -1;
  std::unique_ptr<Segment> segment_;
};

// Whether a notice is one that the reader gives for a file that was harmed after it was written.
bool tells_of_damage(std::string_view notice);

// Reads only the header. Empty if no file has a whole one.
std::optional<RunHeader> read_header(const RecordingPath& path);
// Reads only the ending. Empty if there is none yet.
std::optional<RunEnding> read_ending(const RecordingPath& path);

}  // namespace rv
