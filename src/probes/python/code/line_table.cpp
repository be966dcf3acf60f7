#include "probes/python/code/line_table.hpp"

#include <algorithm>

#include "probes/python/interpreter/remote_memory.hpp"

namespace rv::python {
namespace {

// Decodes a varint with six bits in each byte, lowest first. The lowest bit of the result is the
// sign.
std::int64_t signed_varint(std::string_view bytes) {
  std::int64_t value = 0;
  for (std::size_t index = 0; index < std::min<std::size_t>(bytes.size(), 6); ++index) {
    value |= std::int64_t{bytes[index] & 63} << 6 * index;
    if ((bytes[index] & 64) == 0) break;
  }
  return value % 2 == 1 ? -(value / 2) : value / 2;
}

}  // namespace

LineTable::LineTable(int minor, std::string_view encoded, int first_line) {
  if (minor <= 9) {
    decode_increments(encoded, first_line);
  } else if (minor == 10) {
    decode_ranges(encoded, first_line);
  } else {
    decode_locations(encoded, first_line);
  }
}

int LineTable::line_at(std::int64_t unit) const {
  const auto range = std::ranges::upper_bound(ranges_, unit, {}, &LineRange::end);
  return range == ranges_.end() ? 0 : range->line;
}

// 3.9 stores pairs: how many bytes stay on the current line, and then how far the line moves.
void LineTable::decode_increments(std::string_view encoded, std::int64_t line) {
  std::int64_t bytes = 0;
  for (std::size_t pair = 0; pair + 1 < encoded.size(); pair += 2) {
    const std::int64_t start = bytes;
    bytes += field<std::uint8_t>(encoded, pair);
    append(bytes / 2 - start / 2, line);
    line += field<std::int8_t>(encoded, pair + 1);
  }
  append(INT32_MAX, line);
}

// 3.10 stores pairs: how many bytes the next line has, and how far away that line is.
void LineTable::decode_ranges(std::string_view encoded, std::int64_t line) {
  constexpr std::int8_t kNoLine = -128;
  for (std::size_t pair = 0; pair + 1 < encoded.size(); pair += 2) {
    const auto step = field<std::int8_t>(encoded, pair + 1);
    if (step != kNoLine) line += step;
    append(field<std::uint8_t>(encoded, pair) / 2, step == kNoLine ? 0 : line);
  }
}

// 3.11 and later store entries of varying length, in which only the first byte has its top bit set.
void LineTable::decode_locations(std::string_view encoded, std::int64_t line) {
  constexpr int kSameLine = 10;
  constexpr int kTwoLinesOn = 12;
  constexpr int kNoLine = 15;
  for (std::size_t index = 0; index < encoded.size(); ++index) {
    const auto first = field<std::uint8_t>(encoded, index);
    if (first < 128) continue;
    const int kind = first >> 3 & 15;
    if (kind > kSameLine && kind <= kTwoLinesOn) line += kind - kSameLine;
    if (kind > kTwoLinesOn && kind < kNoLine) line += signed_varint(encoded.substr(index + 1));
    append((first & 7) + 1, kind == kNoLine ? 0 : line);
  }
}

void LineTable::append(std::int64_t units, std::int64_t line) {
  if (units == 0) return;
  const auto narrow = [](std::int64_t value) {
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(value, 0, INT32_MAX));
  };
  const LineRange range{narrow(units + (ranges_.empty() ? 0 : ranges_.back().end)), narrow(line)};
  if (!ranges_.empty() && ranges_.back().line == range.line) ranges_.pop_back();
  ranges_.push_back(range);
}

}  // namespace rv::python
