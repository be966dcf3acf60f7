#include "analysis/stacks/python_paths.hpp"

#include <array>

namespace rv {

std::optional<std::string_view> path_in_packages(std::string_view file) {
  constexpr auto kFolders =
      std::to_array<std::string_view>({"site-packages/", "dist-packages/", ".egg/", ".whl/"});
  std::optional<std::string_view> rest;
  for (const std::string_view folder : kFolders) {
    const std::string_view path = rest.value_or(file);
    if (const std::size_t at = path.rfind(folder); at != std::string_view::npos)
      rest = path.substr(at + folder.size());
  }
  return rest;
}

std::optional<std::string_view> path_in_standard_library(std::string_view file) {
  for (const std::string_view folder : {"/lib/python3", "/lib64/python3"}) {
    const std::size_t at = file.rfind(folder);
    if (at == std::string_view::npos) continue;
    // The rest of the folder's name is such as ".12/", ".14t/" or "12.zip/".
    const std::size_t end = file.find_first_not_of("0123456789.tzip", at + folder.size());
    if (end != std::string_view::npos && end > at + folder.size() && file[end] == '/')
      return file.substr(end + 1);
  }
  return std::nullopt;
}

std::string_view import_path(std::string_view file) {
  if (const auto path = path_in_packages(file)) return *path;
  return path_in_standard_library(file).value_or(file);
}

std::string_view package_of(std::string_view file) {
  const std::string_view path = import_path(file);
  return path.size() == file.size() ? "" : path.substr(0, path.find_first_of("/."));
}

}  // namespace rv
