#include "store/index_reader.hpp"

#include <algorithm>

#include "store/encoding/wire.hpp"

namespace rv {
namespace {

std::optional<Index> read_index_at(FrameFile& file, std::uint64_t offset) {
  std::optional<Index> index;
  if (const auto payload = file.payload_at(offset, FrameType::Index))
    wire::decodes([&] { index = decode_index(*payload); });
  if (index && index->offset != offset) index.reset();
  return index;
}

std::optional<Index> read_last_index(FrameFile& file) {
  // An index follows each rollup, and only the last may be cut off.
  int rollups = 0;
  for (auto frame = file.find_before(file.size()); frame && rollups < 2;
       frame = file.find_before(frame->offset)) {
    if (frame->type == FrameType::Rollup) ++rollups;
    if (frame->type != FrameType::Index) continue;
    if (auto index = read_index_at(file, frame->offset)) return index;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Index> read_indexes(FrameFile& file) {
  std::vector<Index> indexes;
  for (auto index = read_last_index(file); index;) {
    const std::uint64_t previous = index->previous;
    indexes.push_back(std::move(*index));
    index = previous == 0 ? std::nullopt : read_index_at(file, previous);
  }
  std::ranges::reverse(indexes);
  return indexes;
}

}  // namespace rv
