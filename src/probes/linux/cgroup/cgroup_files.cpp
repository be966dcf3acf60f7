#include "probes/linux/cgroup/cgroup_files.hpp"

#include <algorithm>

#include "probes/linux/host/polled_file.hpp"

namespace rv {
namespace {

struct MemoryKeys {
  std::string_view anonymous, file, shared, active_file, inactive_file, unevictable;
};

constexpr MemoryKeys kVersion1Keys{"total_rss",         "total_cache",         "total_shmem",
                                   "total_active_file", "total_inactive_file", "total_unevictable"};
constexpr MemoryKeys kVersion2Keys{"anon",        "file",          "shmem",
                                   "active_file", "inactive_file", "unevictable"};

// Returns the kernel memory that cannot be reclaimed: page tables, stacks, sockets and drivers'
// buffers, but not the directory and inode caches.
double held_by_kernel(std::string_view stat) {
  const auto bytes = [stat](std::string_view key) { return keyed_count(stat, key).value_or(0); };
  const auto all = keyed_count(stat, "kernel");  // Linux 5.18 and later.
  const double pinned = all ? std::max(0.0, *all - bytes("slab_reclaimable"))
                            : bytes("kernel_stack") + bytes("pagetables") + bytes("percpu") +
                                  bytes("slab_unreclaimable");
  return pinned + bytes("sock") + bytes("hugetlb");
}

std::optional<double> scaled(std::optional<double> value, double factor) {
  if (!value) return std::nullopt;
  return *value * factor;
}

}  // namespace

// Held memory is summed from its parts, not computed as total usage minus cache. Those two come
// from different files, and disagree by hundreds of megabytes while a job streams data.
CgroupMemoryUse parse_cgroup_memory_use(std::string_view stat, int version) {
  const MemoryKeys& keys = version == 1 ? kVersion1Keys : kVersion2Keys;
  const auto anonymous = keyed_count(stat, keys.anonymous);
  const auto file = keyed_count(stat, keys.file);
  if (!anonymous || !file) return {};

  const auto active = keyed_count(stat, keys.active_file);
  const auto inactive = keyed_count(stat, keys.inactive_file);
  const double evictable = active && inactive ? std::min(*active + *inactive, *file) : *file;
  // Shared memory counts as file memory, but is on neither the active nor the inactive file list.
  const double shared = keyed_count(stat, keys.shared).value_or(*file - evictable);
  const double cached = std::max(0.0, *file - shared);
  const double locked =
      std::clamp(cached - evictable, 0.0, keyed_count(stat, keys.unevictable).value_or(0));

  return {.held = *anonymous + shared + locked + (version == 1 ? 0 : held_by_kernel(stat)),
          .shared = shared,
          .file_cache = cached - locked};
}

std::optional<double> parse_cgroup_memory_limit(std::string_view text) {
  const auto bytes = parse_count(text);
  return bytes && *bytes < kNoCgroupMemoryLimit ? bytes : std::nullopt;
}

std::optional<double> parse_cgroup_cpu_quota(std::string_view quota, std::string_view period) {
  const double allowed = parse_count(quota).value_or(0);
  const double length = parse_count(period).value_or(0);
  if (allowed == 0 || length == 0) return std::nullopt;
  return allowed / length;
}

CgroupCpuCounters parse_cgroup_cpu_counters(std::string_view stat) {
  const auto throttled = scaled(keyed_count(stat, "throttled_usec"), 1e-6);
  return {.used_seconds = scaled(keyed_count(stat, "usage_usec"), 1e-6),
          .periods = keyed_count(stat, "nr_periods"),
          .throttled_periods = keyed_count(stat, "nr_throttled"),
          .throttled_seconds =
              throttled ? throttled : scaled(keyed_count(stat, "throttled_time"), 1e-9)};
}

}  // namespace rv
