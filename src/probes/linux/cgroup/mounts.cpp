#include "probes/linux/cgroup/mounts.hpp"

#include "model/text.hpp"

namespace rv {
namespace {

// The kernel writes white space and backslashes in paths as three octal digits: "\040".
std::string unescape(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto code = text.size() >= 4 && text[0] == '\\' ? parse_integer<int>(text.substr(1, 3), 8)
                                                          : std::nullopt;
    result += code ? static_cast<char>(*code) : text[0];
    text.remove_prefix(code ? 4 : 1);
  }
  return result;
}

}  // namespace

std::vector<CgroupMount> parse_cgroup_mounts(std::string_view mountinfo) {
  std::vector<CgroupMount> mounts;
  while (!mountinfo.empty()) {
    const std::string_view line = take_until(mountinfo, '\n');
    const auto separator = line.find(" - ");
    if (separator == std::string_view::npos) continue;
    const auto place = split(line.substr(0, separator), ' ');
    const auto filesystem = split(line.substr(separator + 3), ' ');
    if (place.size() < 5 || filesystem.size() < 3) continue;

    const std::string point = unescape(place[4]);
    std::erase_if(mounts, [&point](const CgroupMount& mount) { return mount.point == point; });
    if (filesystem[0] != "cgroup" && filesystem[0] != "cgroup2") continue;
    mounts.push_back({.version = filesystem[0] == "cgroup" ? 1 : 2,
                      .top = unescape(place[3]),
                      .point = point,
                      .options = std::string(filesystem[2])});
  }
  return mounts;
}

}  // namespace rv
