#include "outputs/tensorboard/tags.hpp"

#include <array>

namespace rv {
namespace {

using enum Metric;
constexpr Scope kHost = Scope::Host;
constexpr Scope kGpu = Scope::Gpu;
constexpr Scope kJob = Scope::Job;

constexpr double kMegabytes = 1.0 / (1 << 20);
constexpr double kGigabytes = 1.0 / (1 << 30);

constexpr DashboardTag level(Scope scope, std::string_view name, Metric metric, double scale = 1) {
  return {scope, name, metric, scale};
}

constexpr DashboardTag rate(Scope scope, std::string_view name, Metric metric, double scale = 1) {
  return {.scope = scope, .name = name, .metric = metric, .scale = scale, .is_averaged = true};
}

constexpr DashboardTag share(Scope scope, std::string_view name, Metric part, Metric whole) {
  return {scope, name, part, 100, whole};
}

constexpr DashboardTag aggregated(DashboardTag tag) {
  tag.is_aggregated = true;
  return tag;
}

// With MemAllocated_GB, these make up a GPU's memory.
constexpr DashboardTag split(std::string_view name, Metric metric) {
  DashboardTag tag = aggregated(level(kGpu, name, metric, kGigabytes));
  tag.needs = GpuAllocatedBytes;
  return tag;
}

constexpr std::array kTags{
    rate(kHost, "Load_Percent", HostCpuPercent),
    share(kHost, "MemUtil_Percent", HostMemoryUsedBytes, HostMemoryTotalBytes),

    aggregated(rate(kGpu, "Load_Percent", GpuUtilizationPercent)),
    aggregated(share(kGpu, "MemUtil_Percent", GpuMemoryUsedBytes, GpuMemoryTotalBytes)),
    aggregated(level(kGpu, "MemReserved_GB", GpuReservedBytes, kGigabytes)),
    aggregated(level(kGpu, "MemAllocated_GB", GpuAllocatedBytes, kGigabytes)),
    split("MemCache_GB", GpuAllocatorCacheBytes),
    split("MemContext_GB", GpuContextBytes),
    split("MemOtherJobs_GB", GpuOtherMemoryBytes),
    split("MemFree_GB", GpuMemoryFreeBytes),
    rate(kGpu, "JobLoad_Percent", GpuJobUtilizationPercent),
    level(kGpu, "JobMem_GB", GpuJobMemoryBytes, kGigabytes),
    rate(kGpu, "Power_W", GpuPower),
    level(kGpu, "Temperature_C", GpuTemperature),

    rate(kJob, "CPU_Cores", CpuCores),
    level(kJob, "Mem_GB", MemoryBytes, kGigabytes),
    share(kJob, "MemUtil_Percent", MemoryBytes, MemoryLimitBytes),
    level(kJob, "MappedFiles_GB", MappedFileBytes, kGigabytes),
    rate(kJob, "Read_MBps", ReadRate, kMegabytes),
    rate(kJob, "Write_MBps", WriteRate, kMegabytes),
    level(kJob, "Processes", Processes),
    level(kJob, "Threads", Threads),
    level(kJob, "Descriptors", Descriptors),
};

}  // namespace

std::span<const DashboardTag> dashboard_tags() {
  return kTags;
}

}  // namespace rv
