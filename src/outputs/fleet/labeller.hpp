#pragma once

#include <optional>
#include <set>

#include "analysis/findings/finding.hpp"
#include "analysis/roles.hpp"
#include "outputs/fleet/snapshot.hpp"

namespace rv::fleet {

// Users' text as a label's value.
std::string as_label(std::string_view text);

// Gives subjects their labels. However long the run, it gives out a bounded number of them.
class Labeller {
 public:
  Labels of_process(const std::string& name, std::optional<Role> role, std::optional<int> rank);
  Labels of_phase(const PhaseInfo& phase);
  // Empty once there are too many, since cgroups cannot be added up.
  std::optional<Labels> of_cgroup(const CgroupInfo& cgroup, const std::string& container);
  Labels of_gpu(const GpuInfo& gpu);
  static Labels of_finding(const Finding& finding);

 private:
  std::set<std::string> process_names_;
  std::set<Labels> processes_;
  std::set<std::string> phases_;
  std::set<std::string> cgroups_;
  std::map<std::string, std::size_t> containers_;
  std::map<std::string, Labels> gpus_;
};

}  // namespace rv::fleet
