#include "store/encoding/index_coding.hpp"

#include <utility>

#include "store/encoding/frames.hpp"
#include "store/encoding/messages.hpp"
#include "store/encoding/wire.hpp"

namespace rv {
namespace {

enum IndexField : std::uint32_t {
  kOwnOffset = 1,
  kPreviousIndex = 2,
  kTotalOffset = 3,
  kIndexedStart = 4,
  kIndexedFrames = 5,  // Belongs to the start in the field before it.
};

enum TotalField : std::uint32_t { kTotalRollup = 1, kBriefs = 2 };

// `reached` is the latest offset so far, from which the next is counted.
std::string encode_frames(const Index::Chunk& chunk, std::uint64_t& reached) {
  std::string packed;
  const auto append_offset = [&](std::uint64_t offset) {
    wire::append_integer(packed,
                         static_cast<std::int64_t>(offset - std::exchange(reached, offset)));
  };
  wire::append_integer(packed, wire::to_micros(chunk.end) - wire::to_micros(chunk.start.monotonic));
  wire::append_integer(packed, chunk.has_detail ? 1 : 0);
  append_offset(chunk.offset);
  append_offset(chunk.records);
  for (const std::uint64_t event : chunk.events) append_offset(event);
  append_offset(chunk.rollup);
  return packed;
}

void decode_frames(std::string_view packed, std::uint64_t& reached, Index::Chunk& chunk) {
  wire::Integers integers(packed);
  const auto take_offset = [&] {
    const std::int64_t distance = integers.take();
    wire::require(distance >= 0 && distance <= std::int64_t{1} << 40);
    return reached += distance;
  };
  chunk.end =
      wire::from_micros(wire::plus(wire::to_micros(chunk.start.monotonic), integers.take()));
  chunk.has_detail = integers.take() != 0;
  chunk.offset = take_offset();
  chunk.records = take_offset();
  for (chunk.rollup = take_offset(); !integers.empty();)
    chunk.events.push_back(std::exchange(chunk.rollup, take_offset()));
}

}  // namespace

std::string encode(const Index& index) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  message.add_sint64(kOwnOffset, static_cast<std::int64_t>(index.offset));
  message.add_sint64(kPreviousIndex, static_cast<std::int64_t>(index.previous));
  message.add_sint64(kTotalOffset, static_cast<std::int64_t>(index.total));
  std::uint64_t reached = 0;
  for (const Index::Chunk& chunk : index.chunks) {
    message.add_bytes(kIndexedStart, encode(chunk.start));
    message.add_bytes(kIndexedFrames, encode_frames(chunk, reached));
  }
  return bytes;
}

std::string encode(const Total& total) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  message.add_bytes(kTotalRollup, total.rollup.data(), total.rollup.size());
  message.add_bytes(kBriefs, total.briefs.data(), total.briefs.size());
  return bytes;
}

Index decode_index(std::string_view message) {
  Index index;
  std::uint64_t reached = 0;
  ClockPair start;
  for (wire::Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case kOwnOffset: index.offset = fields.integer(); break;
      case kPreviousIndex: index.previous = fields.integer(); break;
      case kTotalOffset: index.total = fields.integer(); break;
      case kIndexedStart: {
        const std::string_view payload = fields.bytes();
        wire::require(decode_format_version(payload) <= kFormatVersion);
        start = decode_chunk_start(payload);
        break;
      }
      case kIndexedFrames:
        decode_frames(fields.bytes(), reached, index.chunks.emplace_back(Index::Chunk{start}));
        break;
      default: break;
    }
  }
  wire::require(!index.chunks.empty() && index.previous < index.chunks.front().offset &&
                reached < index.offset);
  return index;
}

Total decode_total(std::string_view message) {
  Total total;
  for (wire::Fields fields(message); fields.next();) {
    if (fields.number() == kTotalRollup) total.rollup = fields.bytes();
    if (fields.number() == kBriefs) total.briefs = fields.bytes();
  }
  return total;
}

}  // namespace rv
