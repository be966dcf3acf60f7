#pragma once

#include <string>
#include <string_view>

namespace rv::json {

// A JSON string, for outputs that are too large to build as one document. Bytes that are not
// UTF-8 become U+FFFD.
std::string quoted(std::string_view text);

}  // namespace rv::json
