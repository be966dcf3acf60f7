#include "outputs/fleet/labeller.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/text.hpp"

namespace rv::fleet {
namespace {

constexpr std::size_t kMostProcessNames = 32;
constexpr std::size_t kMostProcessGroups = 512;
constexpr std::size_t kMostPhaseNames = 32;
constexpr std::size_t kMostCgroups = 64;
constexpr const char* kRest = "other";

template <class Value>
bool admit(std::set<Value>& admitted, const Value& value, std::size_t most) {
  if (admitted.size() < most) admitted.insert(value);
  return admitted.contains(value);
}

}  // namespace

std::string as_label(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(printable(line));
  return join(lines, "\n");
}

Labels Labeller::of_process(const std::string& name, std::optional<Role> role,
                            std::optional<int> rank) {
  std::string role_name(role ? name_of(*role) : kRest);
  std::ranges::replace(role_name, ' ', '_');
  const bool is_named = admit(process_names_, name, kMostProcessNames);
  Labels labels{{"role", role_name}, {"process", is_named ? as_label(name) : kRest}};
  if (rank) labels.emplace_back("rank", format("{}", *rank));
  if (admit(processes_, labels, kMostProcessGroups)) return labels;
  return {{"role", role_name}, {"process", kRest}};
}

Labels Labeller::of_phase(const PhaseInfo& phase) {
  return {{"phase", admit(phases_, phase.name, kMostPhaseNames) ? as_label(phase.name) : kRest}};
}

std::optional<Labels> Labeller::of_cgroup(const CgroupInfo& cgroup, const std::string& container) {
  std::string path = as_label(cgroup.path);
  // Each container calls its own cgroup "/".
  if (path == "/") {
    const std::size_t number =
        containers_.try_emplace(container, containers_.size() + 1).first->second;
    if (number > 1) path = format("/ ({})", number);
  }
  if (!admit(cgroups_, path, kMostCgroups)) return std::nullopt;
  return Labels{{"cgroup", path}};
}

Labels Labeller::of_gpu(const GpuInfo& gpu) {
  Labels labels{{"gpu", format("{}", gpu.index)}, {"uuid", as_label(gpu.uuid)}};
  if (gpu.mig_index) labels.emplace_back("mig", format("{}", *gpu.mig_index));
  // In containers, tasks may know one GPU by different numbers.
  return gpus_.try_emplace(gpu.uuid, std::move(labels)).first->second;
}

Labels Labeller::of_finding(const Finding& finding) {
  Labels labels{{"finding", finding.id}, {"severity", name_of(finding.severity)}};
  for (const char* key : {"rank", "gpu"}) {
    if (const auto* number = finding.evidence.find<std::int64_t>(key))
      labels.emplace_back(key, format("{}", *number));
  }
  return labels;
}

}  // namespace rv::fleet
