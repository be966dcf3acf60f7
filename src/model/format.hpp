#pragma once

#include <fmt/core.h>

#include <string>

namespace rv {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with fmt's implementation compiled once into the program: the installed program
// then needs no libfmt, and other files parse only fmt's small header.
template <class... Values>
std::string format(fmt::format_string<const Values&...> pattern, const Values&... values) {
  return format_arguments(pattern, fmt::make_format_args(values...));
}

}  // namespace rv
