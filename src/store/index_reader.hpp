#pragma once

#include <optional>
#include <vector>

#include "store/encoding/frames.hpp"
#include "store/encoding/index_coding.hpp"

namespace rv {

// Searches back from the end of the file, which may be growing or cut off. Empty if the file has no
// index, or if that is not where it was written.
std::optional<Index> read_last_index(FrameFile& file);

// Returns indexes that cover each chunk at most once, earliest first. Where one is damaged, those
// before it are left out.
std::vector<Index> read_indexes(FrameFile& file);

}  // namespace rv
