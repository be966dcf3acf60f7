#pragma once

#include <string>
#include <string_view>

namespace rv {

// Formats text as one terminal line that starts with "runvitals:".
std::string as_warning(std::string_view text);

// Writes as_warning(text) to standard error.
void warn(std::string_view text);

}  // namespace rv
