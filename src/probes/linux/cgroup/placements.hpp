#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "probes/linux/cgroup/locate.hpp"
#include "probes/linux/host/polled_file.hpp"

namespace rv {

// Tracks which cgroups the job is in, by following one process at a time. When it switches to a
// process in other cgroups, the earlier cgroups still count for as long as the earlier process is
// in them.
class CgroupPlacements {
 public:
  explicit CgroupPlacements(std::string root) : root_(std::move(root)) {}

  // Returns whether anything changed. A process that has exited changes nothing. If the job ended
  // before it was first seen, the recorder's own cgroups are used instead.
  bool follow(int pid, std::string& buffer);

  const CgroupLocation& current() const { return current_.location; }
  std::map<std::string, CgroupFolders> all() const;

 private:
  struct Placement {
    int pid = 0;
    PolledFile file;
    std::string membership;
    CgroupLocation location;

    bool holds(std::string& buffer) { return file.read(buffer) == membership; }
  };

  bool look_at(int pid, std::string& buffer);
  void move_to(Placement next, std::string& buffer);

  std::string root_;
  Placement current_;
  std::vector<Placement> earlier_;
};

}  // namespace rv
