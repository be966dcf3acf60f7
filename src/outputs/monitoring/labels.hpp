#pragma once

#include <algorithm>
#include <optional>
#include <set>

#include "analysis/findings/finding.hpp"
#include "analysis/stacks/roles.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/text.hpp"
#include "outputs/monitoring/snapshot.hpp"

namespace rv::monitoring {

// Escapes what is not printable UTF-8 in a user's text.
inline std::string as_label(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(printable(line));
  return join(lines, "\n");
}

// Makes the labels of subjects. Past a limit new names become "other", so that a long run has a
// bounded number of series.
class BoundedLabels {
 public:
  Labels of_process(const std::string& name, std::optional<Role> role, std::optional<int> rank) {
    std::string role_name(role ? name_of(*role) : kOther);
    std::ranges::replace(role_name, ' ', '_');
    const bool is_named = add_if_room(process_names_, name, kMostProcessNames);
    Labels labels{{"role", role_name}, {"process", is_named ? as_label(name) : kOther}};
    if (rank) labels.emplace_back("rank", format("{}", *rank));
    if (add_if_room(processes_, labels, kMostProcessGroups)) return labels;
    return {{"role", role_name}, {"process", kOther}};
  }

  Labels of_phase(const PhaseInfo& phase) {
    return {{"phase",
             add_if_room(phases_, phase.name, kMostPhaseNames) ? as_label(phase.name) : kOther}};
  }

  // Empty once there are too many, since cgroups cannot be added up.
  std::optional<Labels> of_cgroup(const CgroupInfo& cgroup, const std::string& container) {
    std::string path = as_label(cgroup.path);
    // Each container calls its own cgroup "/".
    if (path == "/") {
      const std::size_t number =
          containers_.try_emplace(container, containers_.size() + 1).first->second;
      if (number > 1) path = format("/ ({})", number);
    }
    if (!add_if_room(cgroups_, path, kMostCgroups)) return std::nullopt;
    return Labels{{"cgroup", path}};
  }

  Labels of_gpu(const GpuInfo& gpu) {
    Labels labels{{"gpu", format("{}", gpu.index)}, {"uuid", as_label(gpu.uuid)}};
    if (gpu.mig_index) labels.emplace_back("mig", format("{}", *gpu.mig_index));
    // In containers, tasks may know one GPU by different numbers.
    return gpus_.try_emplace(gpu.uuid, std::move(labels)).first->second;
  }

  static Labels of_finding(const Finding& finding) {
    Labels labels{{"finding", finding.id}, {"severity", name_of(finding.severity)}};
    for (const char* key : {"rank", "gpu"}) {
      if (const auto* number = finding.evidence.find<std::int64_t>(key))
        labels.emplace_back(key, format("{}", *number));
    }
    return labels;
  }

 private:
  static constexpr std::size_t kMostProcessNames = 32;
  static constexpr std::size_t kMostProcessGroups = 512;
  static constexpr std::size_t kMostPhaseNames = 32;
  static constexpr std::size_t kMostCgroups = 64;
  static constexpr const char* kOther = "other";

  // Returns whether the value is in the set, after adding it if there is room.
  template <class Value>
  static bool add_if_room(std::set<Value>& values, const Value& value, std::size_t most) {
    if (values.size() < most) values.insert(value);
    return values.contains(value);
  }

  std::set<std::string> process_names_;
  std::set<Labels> processes_;
  std::set<std::string> phases_;
  std::set<std::string> cgroups_;
  std::map<std::string, std::size_t> containers_;
  std::map<std::string, Labels> gpus_;
};

}  // namespace rv::monitoring
