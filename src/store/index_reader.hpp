#pragma once

#include <vector>

#include "store/encoding/frames.hpp"
#include "store/encoding/index_coding.hpp"

namespace rv {

// Returns indexes that cover each chunk at most once, earliest first. It searches back from the end
// of the file, which may be growing or cut off. Where one is damaged, those before it are left out.
std::vector<Index> read_indexes(FrameFile& file);

}  // namespace rv
