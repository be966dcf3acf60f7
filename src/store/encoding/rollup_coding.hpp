#pragma once

#include <string>
#include <string_view>

#include "model/rollup.hpp"

namespace rv {

std::string encode(const Rollup& rollup);
// Throws on malformed input.
Rollup decode_rollup(std::string_view message, bool with_statistics = true);

// An encoded rollup starts with its last time, which fits in this many bytes.
inline constexpr std::size_t kRollupStartSize = 16;
Nanos decode_rollup_time(std::string_view start);

}  // namespace rv
