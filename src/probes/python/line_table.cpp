#include "probes/python/line_table.hpp"

#include <algorithm>

#include "probes/python/remote_memory.hpp"

namespace rv::python {
namespace {

// Six bits a byte, lowest first, with the sign in the lowest bit of all.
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
  const auto run = std::ranges::upper_bound(runs_, unit, {}, &Run::end);
  return run == runs_.end() ? 0 : run->line;
}

// Pairs: how many bytes stay on the current line, then how far the line moves.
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

// Pairs: how many bytes the next line has, and how far away that line is.
void LineTable::decode_ranges(std::string_view encoded, std::int64_t line) {
  constexpr std::int8_t kNoLine = -128;
  for (std::size_t pair = 0; pair + 1 < encoded.size(); pair += 2) {
    const auto step = field<std::int8_t>(encoded, pair + 1);
    if (step != kNoLine) line += step;
    append(field<std::uint8_t>(encoded, pair) / 2, step == kNoLine ? 0 : line);
  }
}

// Entries of varying length, in which only the first byte has its top bit set.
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
  const Run run{narrow(units + (runs_.empty() ? 0 : runs_.back().end)), narrow(line)};
  if (!runs_.empty() && runs_.back().line == run.line) runs_.pop_back();
  runs_.push_back(run);
}

}  // namespace rv::python
