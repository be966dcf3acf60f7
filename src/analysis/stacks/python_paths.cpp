#include "analysis/stacks/python_paths.hpp"

#include <array>

#include "model/format.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

std::optional<std::string> name_of_cell(std::string_view file) {
  constexpr std::string_view kInput = "ipython-input-";
  std::string_view name = base_name(file);
  if (name.starts_with('<') && name.substr(1).starts_with(kInput)) {
    name.remove_prefix(1 + kInput.size());
    const auto count = parse_integer<unsigned>(take_until(name, '-'));
    return count ? std::optional(format("<cell In[{}]>", *count)) : std::nullopt;
  }
  if (!name.ends_with(".py") || name.size() == file.size()) return std::nullopt;
  const std::string_view folder = base_name(file.substr(0, file.size() - name.size() - 1));
  if (name.starts_with(kInput)) {
    name.remove_prefix(kInput.size());
  } else if (!folder.starts_with("ipykernel_") && !folder.starts_with("xpython_")) {
    return std::nullopt;
  }
  name.remove_suffix(3);
  if (!parse_integer<std::uint64_t>(name)) return std::nullopt;
  return format("<cell {}>", name);
}

}  // namespace

std::optional<std::string_view> path_in_packages(std::string_view file) {
  constexpr auto kFolders =
      std::to_array<std::string_view>({"site-packages/", "dist-packages/", ".egg/", ".whl/"});
  for (std::size_t end = file.size(); end > 0; --end) {
    if (file[end - 1] != '/') continue;
    for (const std::string_view folder : kFolders) {
      if (file.substr(0, end).ends_with(folder)) return file.substr(end);
    }
  }
  return std::nullopt;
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

std::string shown_path(std::string_view file) {
  return name_of_cell(file).value_or(std::string(import_path(file)));
}

std::string shown_file(std::string_view file) {
  return name_of_cell(file).value_or(std::string(base_name(file)));
}

}  // namespace rv
