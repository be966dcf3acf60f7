#pragma once

#include <optional>
#include <string_view>

namespace rv {

// A cgroup's memory.stat, with its descendants, in bytes.
struct CgroupMemoryUse {
  std::optional<double> held;
  std::optional<double> shared;
  std::optional<double> file_cache;
};

CgroupMemoryUse parse_cgroup_memory_use(std::string_view stat, int version);

// Version 1 writes no limit as a number above this one, which depends on the page size.
inline constexpr double kNoCgroupMemoryLimit = 0x1p62;

// Empty for "max", and where version 1 says the same.
std::optional<double> parse_cgroup_memory_limit(std::string_view text);

// In cores. Empty for a quota of "max" or -1.
std::optional<double> parse_cgroup_cpu_quota(std::string_view quota, std::string_view period);

// The counters in a cgroup's cpu.stat.
struct CgroupCpuCounters {
  std::optional<double> used_seconds;  // Version 1 keeps it elsewhere.
  std::optional<double> periods;
  std::optional<double> throttled_periods;
  std::optional<double> throttled_seconds;
};

CgroupCpuCounters parse_cgroup_cpu_counters(std::string_view stat);

}  // namespace rv
