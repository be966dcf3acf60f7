#pragma once

#include <string>

namespace rv {

// Throws Error if the bytes are too many for one call of zlib.
std::string gzip(std::string bytes);

}  // namespace rv
