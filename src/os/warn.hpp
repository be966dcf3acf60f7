#pragma once

#include <string>
#include <string_view>

namespace rv {

// One line for a terminal, that says who is speaking.
std::string as_warning(std::string_view text);

// Writes such a line to standard error.
void warn(std::string_view text);

}  // namespace rv
