#include "analysis/findings/facts/deaths.hpp"
#include "analysis/findings/rules/rules.hpp"

namespace rv::findings {
namespace {

using enum Metric;

// JAX, TensorFlow and inference servers take most of a GPU at once, on purpose.
bool fills_a_pool(const RecordingFacts& run, const GpuSummary& gpu, const Series& used,
                  double peak) {
  for (FunctionId id = 0; id < run.table().function_count(); ++id) {
    if (means(run.table().function(id), Activity::PoolingGpuMemory)) return true;
  }
  const bool is_flat = time_above(used, kPoolFlat * peak).time >=
                       kPoolTime * time_above(used, kPoolInUse * peak).time;
  return is_flat && !run.has_job_failed() && gpu.figures.gauge(GpuAllocatedBytes) == nullptr;
}

}  // namespace

std::vector<GpuMemoryFull> find_gpu_memory_full(const RecordingFacts& run) {
  std::vector<GpuMemoryFull> found;
  for (const GpuSummary& gpu : run.gpus) {
    const auto size = gpu.figures.stat(GpuMemoryTotalBytes, &Stats::final);
    const auto peak = gpu.figures.stat(GpuMemoryUsedBytes, &Stats::max);
    if (!(size > 0) || !(peak >= kGpuNearlyFull * *size)) continue;
    const Series used = run.series(gpu.subject, GpuMemoryUsedBytes);
    const TimeAbove full = time_above(used, kGpuNearlyFull * *size, &Aggregate::max);
    const auto death = find_death(run);
    const bool is_fatal = death && death->exit.code && death->time - full.end < kGpuFailureWindow;
    const bool is_crowded =
        gpu.figures.stat(GpuOtherMemoryBytes, &Stats::max) >= kOtherJobsGpuMemory * *size;
    if (!is_fatal && !is_crowded && *peak < kGpuFull * *size) continue;
    if (!is_crowded && fills_a_pool(run, gpu, used, *peak)) continue;

    GpuMemoryFull one{run.diagnosis(critical_if(is_fatal), full.begin, full.end), gpu.figures,
                      is_crowded};
    one.active |= is_fatal;
    one.gpu = gpu.info;
    if (is_fatal && death->first != nullptr) one.code = run.locate(death->first->last_stack);
    found.push_back(std::move(one));
  }
  return found;
}

}  // namespace rv::findings
