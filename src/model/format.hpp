#pragma once

#include <fmt/core.h>

#include <string>

namespace rv {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with fmt's implementation compiled once into the program: the installed program
// then needs no libfmt, and other files parse only fmt's small header.
struct Formatter {
  template <class... Values>
  std::string operator()(fmt::format_string<const Values&...> pattern,
                         const Values&... values) const {
    // fmt 12.2 deprecates the plain conversion, and fmt 9 has nothing else.
#if FMT_VERSION >= 100000
    return format_arguments(pattern.get(), fmt::make_format_args(values...));
#else
    return format_arguments(pattern, fmt::make_format_args(values...));
#endif
  }
};

// This is an object rather than a function, so that argument-dependent lookup cannot find
// std::format.
inline constexpr Formatter format;

}  // namespace rv
