#include "probes/linux/cgroup/cgroup_reader.hpp"

#include "model/text.hpp"
#include "probes/linux/cgroup/cgroup_files.hpp"

namespace rv {
namespace {

std::string file_in(const std::string& folder, const char* name) {
  return folder.empty() ? std::string() : folder + "/" + name;
}

}  // namespace

CgroupReader::CgroupReader(const CgroupFolders& folders, std::optional<double> host_memory_bytes)
    : memory_version_(folders.memory_version),
      cpu_version_(folders.cpu_version),
      inherits_hidden_limit_(folders.hides_ancestors && folders.memory_version == 1),
      host_memory_bytes_(host_memory_bytes),
      memory_stat_(file_in(folders.memory, "memory.stat")),
      cpu_stat_(file_in(folders.cpu, "cpu.stat")),
      cpu_nanoseconds_(file_in(folders.cpu_accounting, "cpuacct.usage")),
      cpu_pressure_(file_in(folders.unified, "cpu.pressure")),
      memory_pressure_(file_in(folders.unified, "memory.pressure")),
      io_pressure_(file_in(folders.unified, "io.pressure")) {
  if (memory_version_ == 1) {
    memory_limit_ = PolledFile(file_in(folders.memory, "memory.limit_in_bytes"));
    memory_charged_ = PolledFile(file_in(folders.memory, "memory.usage_in_bytes"));
    memory_events_ = PolledFile(file_in(folders.memory, "memory.oom_control"));
  } else {
    memory_limit_ = PolledFile(file_in(folders.memory, "memory.max"));
    memory_high_ = PolledFile(file_in(folders.memory, "memory.high"));
    memory_charged_ = PolledFile(file_in(folders.memory, "memory.current"));
    memory_events_ = PolledFile(file_in(folders.memory, "memory.events"));
  }
  if (cpu_version_ == 1) {
    cpu_quota_ = PolledFile(file_in(folders.cpu, "cpu.cfs_quota_us"));
    cpu_period_ = PolledFile(file_in(folders.cpu, "cpu.cfs_period_us"));
  } else {
    cpu_quota_ = PolledFile(file_in(folders.cpu, "cpu.max"));
  }
}

const CgroupLimits& CgroupReader::read_limits(std::string& buffer) {
  read_memory_limits(buffer);
  read_cpu_quota(buffer);
  return limits_;
}

std::optional<double> CgroupReader::effective_limit(std::optional<double> memory_limit) const {
  return host_memory_bytes_ && memory_limit > host_memory_bytes_ ? std::nullopt : memory_limit;
}

void CgroupReader::read_memory_limits(std::string& buffer) {
  const std::string_view text = memory_limit_.read(buffer);
  if (text.empty()) return;
  auto limit = parse_cgroup_memory_limit(text);
  if (inherits_hidden_limit_) {
    const auto inherited = keyed_count(memory_stat_.read(buffer), "hierarchical_memory_limit");
    if (inherited < kNoCgroupMemoryLimit) limit = tighter(limit, inherited);
  }
  limits_.memory_bytes = effective_limit(limit);
  limits_.memory_high_bytes = effective_limit(parse_cgroup_memory_limit(memory_high_.read(buffer)));
}

void CgroupReader::read_cpu_quota(std::string& buffer) {
  std::string_view text = cpu_quota_.read(buffer);
  if (text.empty()) return;
  const std::string quota(take_word(text));
  if (cpu_version_ == 1 && quota != "-1") text = cpu_period_.read(buffer);
  limits_.cpu_cores = parse_cgroup_cpu_quota(quota, text);
}

void CgroupReader::read_memory(Readings& readings, std::string& buffer) {
  const CgroupMemoryUse use = parse_cgroup_memory_use(memory_stat_.read(buffer), memory_version_);
  readings.set(Metric::CgroupMemoryHeldBytes, use.held);
  readings.set(Metric::CgroupSharedMemoryBytes, use.shared);
  readings.set(Metric::FileCacheBytes, use.file_cache);
  readings.set(Metric::CgroupMemoryChargedBytes, parse_count(memory_charged_.read(buffer)));
}

std::optional<double> CgroupReader::read_oom_kills(std::string& buffer) {
  return keyed_count(memory_events_.read(buffer), "oom_kill");
}

std::optional<double> CgroupReader::read_rates(Nanos span, Readings& readings,
                                               std::string& buffer) {
  CgroupCpuCounters cpu = parse_cgroup_cpu_counters(cpu_stat_.read(buffer));
  if (const auto nanoseconds = parse_count(cpu_nanoseconds_.read(buffer))) {
    cpu.used_seconds = *nanoseconds / kSecond;
  }
  readings.set(Metric::CgroupCpuCores, per_second(used_seconds_.to(cpu.used_seconds), span));
  readings.set(Metric::CpuPressurePercent, cpu_pressure_.read_percent(span, buffer));
  readings.set(Metric::MemoryPressurePercent, memory_pressure_.read_percent(span, buffer));
  readings.set(Metric::IoPressurePercent, io_pressure_.read_percent(span, buffer));

  // A cgroup with no quota of its own reports no throttling even while an ancestor throttles it, so
  // its counters are left out.
  if (!limits_.cpu_cores) cpu = {};
  const auto periods = periods_.to(cpu.periods);
  const auto throttled = throttled_periods_.to(cpu.throttled_periods);
  // The kernel stops counting periods while a cgroup is idle.
  readings.set(Metric::CpuThrottledPercent, periods == 0.0 ? 0.0 : percent_of(throttled, periods));
  return cpu.throttled_seconds;
}

}  // namespace rv
