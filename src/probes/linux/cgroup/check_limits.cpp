#include "probes/linux/cgroup/check_limits.hpp"

#include <unistd.h>

#include "model/format.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "probes/linux/cgroup/cgroup_reader.hpp"
#include "probes/linux/host/dev_shm.hpp"
#include "probes/linux/host/host_files.hpp"

namespace rv {
namespace {

using enum Check::Verdict;

struct TightestLimit {
  std::optional<double> value;
  std::string path;

  void consider(std::optional<double> limit, const std::string& owner) {
    if (tighter(value, limit) != value) *this = {limit, owner};
  }
};

struct CgroupOverview {
  std::string unreachable;
  bool has_cgroups = false;
  bool ancestors_are_hidden = false;
  bool counts_oom_kills = false;
  TightestLimit memory;
  TightestLimit cpu;
};

CgroupOverview read_cgroup_overview(const std::string& root,
                                    std::optional<double> host_memory_bytes) {
  const std::string membership = read_file(root + "/proc/self/cgroup").value_or("");
  const CgroupLocation location = locate_cgroups(root, membership);
  CgroupOverview overview{.unreachable = location.unreachable, .has_cgroups = !membership.empty()};
  std::string buffer;
  for (const auto& [path, folders] : location.cgroups) {
    CgroupReader reader(folders, host_memory_bytes);
    const CgroupLimits& limits = reader.read_limits(buffer);
    overview.memory.consider(limits.memory_bytes, path);
    overview.cpu.consider(limits.cpu_cores, path);
    if (reader.read_oom_kills(buffer)) overview.counts_oom_kills = true;
    if (folders.hides_ancestors && folders.memory_version == 2)
      overview.ancestors_are_hidden = true;
  }
  return overview;
}

Check check_cgroups(const CgroupOverview& overview) {
  const std::string topic = "Limits";
  if (!overview.has_cgroups) return {topic, Absent, "This kernel has no cgroups."};
  if (!overview.unreachable.empty()) {
    return {topic, Unavailable, format("The cgroup {} is not mounted here.", overview.unreachable),
            "Mount the cgroup file system at /sys/fs/cgroup; read-only is enough."};
  }

  const auto& [memory, memory_owner] = overview.memory;
  const auto& [cpu, cpu_owner] = overview.cpu;
  const std::string detail =
      (memory ? format("Memory is limited to {} by cgroup {}.", show_bytes(*memory), memory_owner)
              : "No memory limit.") +
      (cpu ? format(" The CPU quota is {:g} cores, set by cgroup {}.", *cpu, cpu_owner)
           : " No CPU quota.");
  if (overview.ancestors_are_hidden && !memory) {
    return {topic, Limited, detail + " A limit set outside this container cannot be seen.",
            "Set the limit on the container itself, or start it with --cgroupns=host."};
  }
  return {topic, Works, detail};
}

Check check_oom_kills(const std::string& root, const CgroupOverview& overview) {
  const std::string topic = "OOM kills";
  if (overview.counts_oom_kills) return {topic, Works, "Counted for the job's cgroup."};
  if (keyed_count(read_file(root + "/proc/vmstat").value_or(""), "oom_kill")) {
    return {topic, Limited, "Counted only for the whole host.",
            "Give the job a memory cgroup: systemd-run --user --scope runvitals record ..."};
  }
  return {topic, Unavailable, "This kernel does not count them.", "Use Linux 4.13 or later."};
}

Check check_pressure(const std::string& root) {
  const std::string topic = "Pressure";
  if (parse_stalled_seconds(read_file(root + "/proc/pressure/cpu").value_or(""))) {
    return {topic, Works, "Time spent waiting for CPU, memory and storage is measured."};
  }
  return {topic, Unavailable, "This kernel does not report pressure.",
          "Boot Linux 4.20 or later with psi=1."};
}

Check check_dev_shm(const std::string& root) {
  constexpr double kContainerDefault = 64 << 20;
  const std::string topic = "/dev/shm";
  const auto space = DevShm(root).read(getpid());
  if (!space) return {topic, Absent, "It is missing or has no size limit."};
  const auto detail = format("{} of {} in use.", show_bytes(space->used), show_bytes(space->total));
  if (space->total > kContainerDefault) return {topic, Works, detail};
  return {topic, Limited, detail + " That is little for workers that share batches.",
          "Start the container with a larger one, such as --shm-size=8g."};
}

Check check_host(const std::string& root, const HostMemory& memory) {
  const std::string topic = "Host";
  const auto text = [&root](const char* path) { return read_file(root + path).value_or(""); };
  const HostCpuTimes cpu = parse_host_cpu_times(text("/proc/stat")).value_or(HostCpuTimes{});
  std::vector<std::string> missing;
  if (cpu.total == 0) missing.emplace_back("/proc/stat");
  if (!memory.used) missing.emplace_back("/proc/meminfo");
  if (!read_file(root + "/proc/diskstats")) missing.emplace_back("/proc/diskstats");
  if (!read_file(root + "/proc/net/dev")) missing.emplace_back("/proc/net/dev");
  if (missing.empty()) {
    return {topic, Works,
            format("{} {} and {} of RAM.", cpu.cpus, cpu.cpus == 1 ? "CPU" : "CPUs",
                   show_bytes(*memory.total))};
  }
  return {topic, Limited, format("There are no figures in {}.", join(missing, ", ")),
          "Run outside the sandbox, or mount /proc without subset=pid."};
}

}  // namespace

std::vector<Check> check_limits(const std::string& root) {
  const HostMemory memory = parse_host_memory(read_file(root + "/proc/meminfo").value_or(""));
  const CgroupOverview overview = read_cgroup_overview(root, memory.total);
  return {check_cgroups(overview), check_oom_kills(root, overview), check_pressure(root),
          check_dev_shm(root), check_host(root, memory)};
}

}  // namespace rv
