#pragma once

#include <string>
#include <string_view>

#include "model/rollup.hpp"

namespace rv {

std::string encode(const Rollup& rollup);
// Throws on malformed input.
Rollup decode_rollup(std::string_view message);

}  // namespace rv
