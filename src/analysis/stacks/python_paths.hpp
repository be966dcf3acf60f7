#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rv {

// The rest of a path below site-packages or its like, such as "torch/nn/functional.py".
std::optional<std::string_view> path_in_packages(std::string_view file);

// The rest of a path below the standard library's folder, such as "json/decoder.py".
std::optional<std::string_view> path_in_standard_library(std::string_view file);

// The rest of the path below either kind of folder, or else the whole path.
std::string_view import_path(std::string_view file);

// The top-level package or module of a library's file, such as "torch". Empty for other files.
std::string_view package_of(std::string_view file);

// These are for people: import_path(), and the file's name alone. A notebook's cell has no file
// that its author knows, so both show it as "<cell In[3]>", or as "<cell 1024946040>" where only
// the kernel's hash of its text was recorded.
std::string shown_path(std::string_view file);
std::string shown_file(std::string_view file);

}  // namespace rv
