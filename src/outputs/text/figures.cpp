#include <ranges>

#include "model/format.hpp"
#include "model/quantities.hpp"
#include "outputs/text/labels.hpp"
#include "outputs/text/layout.hpp"
#include "outputs/text/summary.hpp"

namespace rv {
namespace {

using enum Metric;

constexpr double kNotableBytes = 16 << 20;

// Adds rows about one thing: the job, a host or a GPU.
struct FigureRows {
  Table& table;
  const Figures& figures;

  // Nothing is added for a figure that was not measured.
  void add(const std::string& label, Metric metric, const std::string& remark = "") const {
    const Stats* stats = figures.gauge(metric);
    if (stats == nullptr) return;
    const auto show = [&](double value) { return show_quantity(value, find_metric(metric)->unit); };
    table.add({"  " + label, show(stats->initial), show(stats->mean), show(stats->final),
               show(stats->max), remark});
  }

  double peak(Metric metric) const { return figures.stat(metric, &Stats::max).value_or(0); }
  double mean(Metric metric) const { return figures.stat(metric, &Stats::mean).value_or(0); }
  double last(Metric metric) const { return figures.stat(metric, &Stats::final).value_or(0); }

  // Such as "peak 26% of the 4.00 GiB limit". Empty if `whole` was not measured.
  std::string peak_share(Metric part, Metric whole, std::string_view before = "",
                         std::string_view after = "") const {
    if (last(whole) <= 0) return "";
    return format("peak {:.0f}% of {}{}{}", 100 * peak(part) / last(whole), before,
                  show_bytes(last(whole)), after);
  }
};

void add_job_memory(const FigureRows& job) {
  const bool is_limited = job.last(MemoryLimitBytes) > 0;
  job.add("Memory", MemoryBytes,
          is_limited ? job.peak_share(MemoryBytes, MemoryLimitBytes, "the ", " limit")
                     : "no limit; " + job.peak_share(MemoryBytes, HostMemoryTotalBytes));
  if (const auto top = job.figures.uncertain_peak_memory()) {
    job.table.add({"    at most", "", "", "", show_bytes(*top),
                   format("the peak was between {} and this", show_bytes(job.peak(MemoryBytes)))});
  }
  if (job.peak(SharedMemoryBytes) > kNotableBytes) job.add("  of it shared", SharedMemoryBytes);
  if (job.peak(SwapBytes) > kNotableBytes) job.add("Swapped out", SwapBytes);
  if (job.peak(MappedFileBytes) > kNotableBytes)
    job.add("Mapped files", MappedFileBytes, "libraries and data; not counted in Memory");
  if (!is_limited) return;
  if (job.peak(CgroupMemoryHeldBytes) > 1.1 * job.peak(MemoryBytes) + kNotableBytes) {
    job.add("Held in cgroup", CgroupMemoryHeldBytes,
            job.peak_share(CgroupMemoryHeldBytes, CgroupMemoryLimitBytes, "its ", " limit"));
  }
  job.add("File cache", FileCacheBytes, "freed when memory runs short");
}

void add_job(const FigureRows& job) {
  const double cores = job.last(CpuLimitCores);
  job.add("CPU cores", CpuCores,
          cores > 0
              ? format("mean {:.0f}% of {:g} available", 100 * job.mean(CpuCores) / cores, cores)
              : "");
  if (job.peak(CpuThrottledPercent) > 0)
    job.add("CPU throttled", CpuThrottledPercent, "how often the quota ran out");
  add_job_memory(job);
  job.add("Threads", Threads);
}

std::string describe_gpu(const GpuInfo& gpu) {
  if (gpu.ownership == Ownership::Exclusive) return gpu.name;
  if (gpu.ownership == Ownership::Shared) return gpu.name + ", shared with another job";
  return gpu.name + ", other jobs may be using it";
}

void add_gpu(Table& table, const Summary& summary, const GpuSummary& gpu) {
  table.add_heading(format("{}: {}", gpu_label(summary, gpu), describe_gpu(gpu.info)));
  const FigureRows rows{table, gpu.figures};
  const bool is_shared = gpu.info.ownership == Ownership::Shared;
  rows.add("Utilization", GpuUtilizationPercent);
  if (is_shared) rows.add("  the job's", GpuJobUtilizationPercent);
  rows.add("Memory", GpuMemoryUsedBytes, rows.peak_share(GpuMemoryUsedBytes, GpuMemoryTotalBytes));
  if (gpu.figures.gauge(GpuMemoryUsedBytes) == nullptr) {
    rows.add("The job's memory", GpuJobMemoryBytes);
  } else if (is_shared || rows.peak(GpuOtherMemoryBytes) > kNotableBytes) {
    rows.add("  the job's", GpuJobMemoryBytes);
  }
  rows.add("  tensors", GpuAllocatedBytes);
  rows.add("  allocator cache", GpuAllocatorCacheBytes);
  rows.add("  context overhead", GpuContextBytes);
  if (gpu.figures.gauge(GpuAllocatedBytes) != nullptr) {
    rows.add("  other jobs", GpuOtherMemoryBytes);
    const double failures = gpu.figures.total(GpuAllocatorOoms).value_or(0);
    rows.add("Free", GpuMemoryFreeBytes,
             failures > 0 ? count_of(failures, "failed allocation") : "");
  }
  const double cap = rows.last(GpuPowerLimit);
  rows.add("Power", GpuPower, cap > 0 ? format("capped at {:.0f} W", cap) : "");
}

// With many GPUs, one line each keeps the summary on one screen.
std::string gpus_in_brief(const Summary& summary) {
  constexpr std::size_t kMostShown = 8;
  Table table("lrrrrl");
  table.add({count_of(summary.gpus.size(), "GPU"), "mean use", "peak memory", "of", "mean power"});
  for (const GpuSummary& gpu : summary.gpus | std::views::take(kMostShown)) {
    const auto show = [&](Metric metric, double Stats::* which) {
      return show_or_dash(gpu.figures.stat(metric, which), find_metric(metric)->unit);
    };
    table.add({"  " + gpu_label(summary, gpu), show(GpuUtilizationPercent, &Stats::mean),
               show(GpuMemoryUsedBytes, &Stats::max), show(GpuMemoryTotalBytes, &Stats::final),
               show(GpuPower, &Stats::mean), describe_gpu(gpu.info)});
  }
  if (summary.gpus.size() > kMostShown) {
    table.add_heading(format("  and {} more; --json lists them", summary.gpus.size() - kMostShown));
  }
  return table.text();
}

void add_host(const FigureRows& host) {
  host.add("CPU", HostCpuPercent, "of " + count_of(host.last(HostCpus), "CPU"));
  host.add("Memory", HostMemoryUsedBytes,
           host.peak_share(HostMemoryUsedBytes, HostMemoryTotalBytes));
  if (host.peak(DevShmUsedBytes) > 0.1 * host.last(DevShmTotalBytes)) {
    host.add("/dev/shm", DevShmUsedBytes, host.peak_share(DevShmUsedBytes, DevShmTotalBytes));
  }
}

}  // namespace

std::string figures_as_text(const Summary& summary) {
  constexpr std::size_t kMostGpusInFull = 2;
  if (summary.figures.gauges.empty()) return "";
  Table table("lrrrrl");
  table.add({"The job", "initial", "mean", "final", "peak"});
  const FigureRows rows{table, summary.figures};
  add_job(rows);
  const bool is_brief = summary.gpus.size() > kMostGpusInFull;
  if (!is_brief) {
    for (const GpuSummary& gpu : summary.gpus) add_gpu(table, summary, gpu);
  }
  table.add_heading(summary.hosts.size() > 1 ? "The whole hosts" : "The whole host");
  add_host(rows);
  return table.text() + (is_brief ? gpus_in_brief(summary) : "");
}

}  // namespace rv
