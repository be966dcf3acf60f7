#include <algorithm>

#include "analysis/findings/rules.hpp"
#include "analysis/python_paths.hpp"
#include "model/text.hpp"

namespace rv::findings {
namespace {

using enum Metric;

constexpr double kNearlyFull = 0.92;
constexpr double kFull = 0.97;
constexpr double kCrowdingShare = 0.05;

// JAX, TensorFlow and inference servers take most of a GPU at once, on purpose.
bool fills_a_pool(const Case& run, const GpuSummary& gpu) {
  constexpr auto kPooling =
      std::to_array<std::string_view>({"jax", "tensorflow", "vllm", "sglang"});
  for (FunctionId id = 0; id < run.table().function_count(); ++id) {
    if (std::ranges::count(kPooling, package_of(run.table().function(id).file)) != 0) return true;
  }
  const auto peak = gpu.figures.stat(GpuMemoryUsedBytes, &Stats::max);
  const auto time_above = [&](double share) {
    const auto used = [&](const Timeline::Slice& slice) {
      return slice.mean(gpu.subject, GpuMemoryUsedBytes);
    };
    return run.history.timeline().when_at_least(share * *peak, used).time;
  };
  const bool is_flat = time_above(0.98) >= 0.8 * time_above(0.2);
  return is_flat && !run.has_job_failed() && gpu.figures.gauge(GpuAllocatedBytes) == nullptr;
}

std::string who_held(const GpuSummary& gpu, Evidence& evidence) {
  const auto peak = [&](Metric metric) { return gpu.figures.stat(metric, &Stats::max); };
  std::vector<std::string> parts;
  const auto add = [&](const char* key, const char* holder, std::optional<double> bytes) {
    evidence.set(key, bytes);
    if (bytes > 0) parts.push_back(format("{} {}", holder, show_bytes(*bytes)));
  };
  const auto job = peak(GpuJobMemoryBytes);
  const auto tensors = peak(GpuAllocatedBytes);
  const auto reserved = peak(GpuReservedBytes);
  evidence.set("job_memory_bytes", job);
  if (tensors && reserved) {
    add("allocated_bytes", "tensors", tensors);
    add("cache_bytes", "the allocator's cache", std::max(*reserved - *tensors, 0.0));
    if (job) add("overhead_bytes", "contexts", std::max(*job - *reserved, 0.0));
  } else if (job) {
    parts.push_back("this job " + show_bytes(*job));
  }
  add("other_jobs_memory_bytes", "other jobs", peak(GpuOtherMemoryBytes));
  return parts.empty() ? "" : ": " + join(parts, ", ");
}

}  // namespace

void find_gpu_memory_full(const Case& run, Findings& found) {
  for (const GpuSummary& gpu : run.gpus) {
    const auto size = gpu.figures.stat(GpuMemoryTotalBytes, &Stats::final);
    const auto used = gpu.figures.stat(GpuMemoryUsedBytes, &Stats::max);
    if (!(size > 0) || !(used >= kNearlyFull * *size)) continue;
    const auto full = run.history.timeline().when_at_least(
        kNearlyFull * *size, [&](const Timeline::Slice& slice) {
          const Timeline::Level* level = slice.find(gpu.subject, GpuMemoryUsedBytes);
          return level == nullptr ? std::nullopt : std::optional(level->max);
        });
    const auto death = find_death(run);
    const bool is_fatal = death && death->exit.code && death->time - full.end < 5 * kSecond;
    const bool is_crowded =
        gpu.figures.stat(GpuOtherMemoryBytes, &Stats::max) >= kCrowdingShare * *size;
    if (!is_fatal && *used < (is_crowded ? kNearlyFull : kFull) * *size) continue;
    if (!is_crowded && fills_a_pool(run, gpu)) continue;

    Finding one = run.finding("gpu-memory-full", is_fatal ? Severity::Critical : Severity::Warning,
                              full.begin, full.end);
    one.active = is_fatal || run.is_recent(full.end);
    one.message = format("{} was {} full{}, with {} of {} in use", label_of(gpu.info),
                         show_share(*used / *size), is_fatal ? " when the job failed" : "",
                         show_bytes(*used), show_bytes(*size));
    one.message += who_held(gpu, one.evidence) + '.';
    if (is_fatal && death->first != nullptr) run.locate(one.evidence, death->first->last_stack);
    one.advice =
        is_crowded
            ? "Use a GPU that no other job is on, or smaller batches."
            : "Use smaller batches, mixed precision or activation checkpointing. If much is in "
              "PyTorch's cache, try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
    one.evidence.set("gpu", gpu.info.index);
    one.evidence.set("used_bytes", used);
    one.evidence.set("limit_bytes", size);
    found.push_back(std::move(one));
  }
}

}  // namespace rv::findings
