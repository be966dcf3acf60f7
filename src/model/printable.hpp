#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rv {

// Makes users' text safe for one line of a terminal: control characters, direction overrides and
// bytes that are not UTF-8 become escapes such as \x1b.
std::string printable(std::string_view text);

// Returns the number of terminal columns that printable text takes.
std::size_t display_width(std::string_view text);

// Printable text cut to at most `width` columns, ending in "..." if it was cut.
std::string shorten(std::string_view text, std::size_t width);

// Formats a command as one would type it in a shell.
std::string show_command(const std::vector<std::string>& command);

}  // namespace rv
