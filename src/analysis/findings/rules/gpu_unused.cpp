#include <algorithm>

#include "analysis/findings/rules/rules.hpp"

namespace rv::findings {

std::vector<GpuUnused> find_gpu_unused(const JobFacts& job) {
  const RunFigures& run = job.summary();
  if (run.duration_seconds <
          to_seconds(job.is_whole_success() ? kUnusedInWholeRun : kUnusedInPartOfRun) ||
      std::ranges::any_of(job.tasks(), &TaskFacts::awaits_input))
    return {};
  const bool was_given_gpus = job.variable("CUDA_VISIBLE_DEVICES") ||
                              job.variable("SLURM_JOB_GPUS") || job.variable("SLURM_STEP_GPUS") ||
                              job.variable("NVIDIA_VISIBLE_DEVICES");
  std::vector<const GpuSummary*> unused;
  for (const GpuSummary& gpu : run.gpus) {
    const auto busiest = gpu.figures.stat(Metric::GpuUtilizationPercent, &Stats::max);
    if (!busiest || *busiest > kUnusedGpuPercent || gpu.info.ownership == Ownership::Shared)
      continue;
    // If process ids cannot be matched, every visible GPU is listed, though none may be the job's.
    if (gpu.info.ownership != Ownership::Unknown || was_given_gpus) unused.push_back(&gpu);
  }
  if (unused.empty()) return {};
  GpuUnused found{job.diagnosis(Severity::Warning, unused.front()->host), unused,
                  run.gpus.size() - unused.size(), run.gpus.size() / run.hosts.size(),
                  run.duration_seconds};
  found.gpu = unused.front()->info;
  return {found};
}

}  // namespace rv::findings
