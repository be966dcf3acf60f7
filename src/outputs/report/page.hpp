#pragma once

#include <string>
#include <string_view>

#include "model/printable.hpp"

namespace rv::report {

// page/index.html with all that it refers to put into it, by cmake/EmbedPage.cmake.
std::string_view page();

// Makes a name fit for the page: control characters show, and no name can make the file large.
inline std::string shown(std::string_view text) {
  return shorten(text, 200);
}

}  // namespace rv::report
