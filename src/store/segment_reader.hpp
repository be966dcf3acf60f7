#pragma once

#include <optional>
#include <string>

#include "store/encoding/compression.hpp"
#include "store/encoding/detail_coding.hpp"
#include "store/encoding/frames.hpp"
#include "store/encoding/index_coding.hpp"
#include "store/read_progress.hpp"
#include "store/recording_sink.hpp"

namespace rv {

inline constexpr std::string_view kIsDamaged = " is damaged";

// Reads one of a recording's files. It uses the index where there is one, and goes through the
// frames of the rest.
class SegmentReader {
 public:
  // `previous` is the file before this one, if that was read.
  SegmentReader(Fd file, std::string path, const SegmentReader* previous);

  // As RecordingReader::read().
  bool read(RecordingSink& sink, const ReadProgress& progress, Nanos deadline);

  Nanos chunk_start() const { return clock_.monotonic; }
  bool ends_within_chunk() const { return is_in_chunk_; }

 private:
  class Contents;

  // What lies between the start of a chunk and its rollup.
  struct Lookahead {
    std::optional<FrameLocation> rollup;
    std::vector<FrameLocation> details;
    bool has_hole = false;
  };

  bool read_frames(RecordingSink& sink, const ReadProgress& progress, std::uint64_t until,
                   Nanos deadline = kForever);
  void deliver(FrameType type, std::string_view payload, RecordingSink& sink);
  void read_indexed(const Index& index, RecordingSink& sink, const ReadProgress& progress);
  void send_events(const Index::Chunk& chunk, RecordingSink& sink);

  void begin_chunk(const ClockPair& start, RecordingSink& sink);
  void begin_unindexed_chunk(const ClockPair& start, RecordingSink& sink);
  void send_chunk(RecordingSink::ChunkUse use, Contents& contents, RecordingSink& sink);
  Lookahead look_ahead();
  std::optional<Rollup> read_rollup(std::optional<std::uint64_t> offset,
                                    bool with_statistics = true);
  std::string_view inflate(std::string_view payload);

  bool is_damaged(RecordingSink& sink);
  bool send_headless_rollup(RecordingSink& sink);
  bool skip_damage_until(std::uint64_t until, RecordingSink& sink);
  void note_damage(RecordingSink& sink, std::optional<FrameType> type);
  void tell_of_damage(RecordingSink& sink, Loss loss) const;

  FrameFile file_;
  std::string path_;
  std::uint64_t offset_ = 0;
  std::uint64_t until_ = UINT64_MAX;  // Where the present pass through the frames ends.
  bool sent_header_;
  bool sink_is_up_to_date_;  // The sink got every record of the previous chunk.
  ClockPair clock_;          // From the start of the latest chunk.
  Nanos chunk_end_;          // Of the latest chunk whose rollup was found.
  bool is_in_chunk_ = false;
  std::uint64_t covered_until_ = 0;  // A rollup stood in for the frames before this offset.
  Inflater inflater_;
  std::optional<DetailDecoder> detail_;  // Empty while the chunk's records are being skipped.
};

}  // namespace rv
