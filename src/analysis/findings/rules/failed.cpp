#include "analysis/findings/facts/deaths.hpp"
#include "analysis/findings/rules/rules.hpp"

namespace rv::findings {

std::vector<Failed> find_failed(const RecordingFacts& run) {
  const auto death = find_death(run);
  if (!death || !death->exit.code) return {};
  Failed found{run.diagnosis(Severity::Critical, death->time, death->time), *death->exit.code,
               run.recording.elapsed(death->time), death->first == run.root()};
  found.active = true;
  run.set_last_seen(found, death->first);

  // From outside, a CUDA out-of-memory error is an ordinary failure with little left on a GPU.
  for (const GpuSummary& gpu : run.gpus) {
    const auto size = gpu.figures.stat(Metric::GpuMemoryTotalBytes, &Stats::final);
    const Series series = run.series(gpu.subject, Metric::GpuMemoryUsedBytes);
    for (const Series::Point& used : series.points()) {
      if (!size || used.end < death->time - kGpuFailureWindow || used.begin > death->time) continue;
      if (found.gpu && *size - used.max >= found.gpu_free_bytes) continue;
      found.gpu = gpu.info;
      found.gpu_free_bytes = *size - used.max;
      found.gpu_size_bytes = *size;
    }
  }
  return {found};
}

}  // namespace rv::findings
