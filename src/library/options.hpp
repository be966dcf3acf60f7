#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

namespace rv::library {

// Option values by name, such as "log_every".
using Options = std::map<std::string, std::string>;

// Reads "name=value" strings up to a null. Throws UsageError for a name that is not `known`.
Options read_options(const char* const* entries, std::span<const std::string_view> known);

}  // namespace rv::library
