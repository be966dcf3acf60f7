#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/observations/labels.hpp"
#include "store/encoding/brief_coding.hpp"
#include "store/encoding/frames.hpp"
#include "store/encoding/index_coding.hpp"

namespace rv {

// Adds indexes and totals to the frames of one file, as docs/internals/format.md describes.
class IndexWriter {
 public:
  // Takes the file's next whole frames, and appends to `out` what is to be written in their place.
  void add(std::string_view frames, std::string& out);
  // Appends the total of the last chunks. Call it when no more will follow in this file.
  void finish(std::string& out);

 private:
  // The chunks that the next total will cover.
  struct Group {
    Index index;
    Rollup total;
    BriefEncoder briefs;
    std::optional<Labels> labels;
    std::size_t chunks_in_total = 0;  // In the latest total that was written.
    std::uint64_t next_total_at = 0;
  };

  void note_frame(const FrameLocation& frame, std::string_view payload, std::string& out);
  void note_event(const FrameLocation& frame, std::string_view payload);
  void end_chunk(const Rollup& rollup, std::string& out);
  void write_total(std::string& out);
  void write_index(Index index, std::string& out);
  void write_frame(FrameType type, std::string_view payload, std::string& out);

  std::uint64_t size_ = 0;
  std::uint64_t last_index_ = 0;
  std::uint64_t last_index_end_ = 0;
  std::optional<Index::Chunk> chunk_;
  Group group_;
};

}  // namespace rv
