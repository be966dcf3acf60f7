#include "probes/linux/cgroup/placements.hpp"

#include <algorithm>

#include "os/process_stat.hpp"

namespace rv {
namespace {

constexpr std::size_t kMostEarlierPlacements = 7;

bool is_exiting(const std::string& process_folder) {
  const auto stat = parse_process_stat(read_file(process_folder + "/stat").value_or(""));
  return stat && stat->is_exiting;
}

}  // namespace

bool CgroupPlacements::follow(int pid, std::string& buffer) {
  const auto left = std::erase_if(earlier_, [&](Placement& place) { return !place.holds(buffer); });
  if (look_at(pid, buffer)) return true;
  if (!current_.membership.empty()) return left > 0;

  current_.membership = read_file(root_ + "/proc/self/cgroup").value_or("");
  if (current_.membership.empty()) return false;
  current_.location = locate_cgroups(root_, current_.membership);
  return true;
}

bool CgroupPlacements::look_at(int pid, std::string& buffer) {
  if (pid == current_.pid && current_.holds(buffer)) return false;

  const std::string folder = root_ + "/proc/" + std::to_string(pid);
  Placement next{.pid = pid, .file = PolledFile(folder + "/cgroup")};
  next.membership = next.file.read(buffer);
  if (next.membership.empty()) return false;
  if (next.membership == current_.membership) {
    current_.pid = pid;
    current_.file = std::move(next.file);
    return false;
  }
  // Version 1 lists a process that is exiting in the root cgroup.
  if (is_exiting(folder) || !next.holds(buffer)) return false;
  move_to(std::move(next), buffer);
  return true;
}

void CgroupPlacements::move_to(Placement next, std::string& buffer) {
  const auto known = std::ranges::find(earlier_, next.membership, &Placement::membership);
  if (known != earlier_.end()) {
    next.location = std::move(known->location);
    earlier_.erase(known);
  } else {
    next.location = locate_cgroups(root_, next.membership);
  }

  if (!current_.membership.empty() && current_.holds(buffer)) {
    if (earlier_.size() == kMostEarlierPlacements) earlier_.erase(earlier_.begin());
    earlier_.push_back(std::move(current_));
  }
  current_ = std::move(next);
}

std::map<std::string, CgroupFolders> CgroupPlacements::all() const {
  auto cgroups = current_.location.cgroups;
  for (const Placement& placement : earlier_) {
    for (const auto& [path, folders] : placement.location.cgroups) {
      cgroups.try_emplace(path, folders).first->second.is_own |= folders.is_own;
    }
  }
  return cgroups;
}

}  // namespace rv
