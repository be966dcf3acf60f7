#pragma once

#include <optional>
#include <string_view>

namespace rv {

// The memory of a cgroup and its descendants, from memory.stat, in bytes.
struct CgroupMemoryUse {
  std::optional<double> held;
  std::optional<double> shared;
  std::optional<double> file_cache;
};

CgroupMemoryUse parse_cgroup_memory_use(std::string_view stat, int version);

// Version 1 writes "no limit" as a huge number that depends on the page size, and is always above
// this one.
inline constexpr double kNoCgroupMemoryLimit = 0x1p62;

// Empty if there is no limit, in either version's notation.
std::optional<double> parse_cgroup_memory_limit(std::string_view text);

// Returns the quota in cores. Empty for "max" or -1.
std::optional<double> parse_cgroup_cpu_quota(std::string_view quota, std::string_view period);

// The counters in a cgroup's cpu.stat.
struct CgroupCpuCounters {
  std::optional<double> used_seconds;  // Version 1 has this in cpuacct.usage instead.
  std::optional<double> periods;
  std::optional<double> throttled_periods;
  std::optional<double> throttled_seconds;
};

CgroupCpuCounters parse_cgroup_cpu_counters(std::string_view stat);

}  // namespace rv
