#pragma once

#include <string_view>

namespace rv::report {

// page/index.html with all that it refers to put into it, by cmake/EmbedPage.cmake.
std::string_view page();

}  // namespace rv::report
