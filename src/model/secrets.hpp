#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rv {

inline constexpr std::size_t kLongestStoredCommand = 16 * 1024;

// Replaces secret-looking values with "***": those of options and assignments with names like
// token or password, credentials in URLs, and well-known token formats. It also looks inside
// arguments, as `sh -c` scripts and JSON need. Text past kLongestStoredCommand becomes "...".
std::vector<std::string> hide_secrets(const std::vector<std::string>& command);

std::string hide_secrets_in(std::string_view text);

}  // namespace rv
