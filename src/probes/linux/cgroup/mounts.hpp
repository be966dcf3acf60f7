#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rv {

// A cgroup file system in /proc/self/mountinfo.
struct CgroupMount {
  int version = 2;
  std::string top;  // The path of the cgroup that is seen at `point`.
  std::string point;
  std::string options;  // Separated by commas; in version 1 they name the controllers.
};

// Returns the cgroup mounts, except those hidden by a later mount at the same point.
std::vector<CgroupMount> parse_cgroup_mounts(std::string_view mountinfo);

}  // namespace rv
