#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/run.hpp"

namespace rv {

// Says where the frames of some consecutive chunks lie. Offsets count from the start of the file.
struct Index {
  struct Chunk {
    ClockPair start;
    Nanos end = 0;
    std::uint64_t offset = 0;   // Of its chunk start.
    std::uint64_t records = 0;  // Of the frame after that.
    std::uint64_t rollup = 0;
    bool has_detail = false;
    std::vector<std::uint64_t> events;  // Labels that only repeat earlier ones are left out.
  };

  std::vector<Chunk> chunks;
  std::uint64_t offset = 0;    // Its own, which shows whether bytes were lost or added before it.
  std::uint64_t previous = 0;  // Of the index of the chunks before these, or 0.
  std::uint64_t total = 0;     // Of the total of these chunks, or 0.
};

// The payload of a total. Both parts are deflated.
struct Total {
  std::string_view rollup;  // Of all its chunks.
  std::string_view briefs;  // One for each.
};

std::string encode(const Index& index);
std::string encode(const Total& total);
// Both throw on malformed input. An index's offsets are checked to be in order.
Index decode_index(std::string_view message);
Total decode_total(std::string_view message);

}  // namespace rv
