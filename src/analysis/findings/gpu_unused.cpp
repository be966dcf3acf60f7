#include <algorithm>

#include "analysis/findings/rules.hpp"
#include "model/text.hpp"

namespace rv::findings {

void find_gpu_unused(const JobCase& job, Findings& found) {
  constexpr double kWorkingPercent = 1;
  constexpr std::size_t kMostNamed = 8;
  const Summary& run = job.summary();
  // A job that has not finished its work may simply not have come to the GPU yet.
  if (run.duration_seconds < (job.is_whole_success() ? 2 : 300) ||
      std::ranges::any_of(job.tasks(), &TaskAccount::awaits_input))
    return;
  const bool was_given_gpus = job.variable("CUDA_VISIBLE_DEVICES") ||
                              job.variable("SLURM_JOB_GPUS") || job.variable("SLURM_STEP_GPUS") ||
                              job.variable("NVIDIA_VISIBLE_DEVICES");

  std::vector<const GpuSummary*> unused;
  std::vector<std::string> labels;
  for (const GpuSummary& gpu : run.gpus) {
    const auto busiest = gpu.figures.stat(Metric::GpuUtilizationPercent, &Stats::max);
    if (!busiest || *busiest > kWorkingPercent || gpu.info.ownership == Ownership::Shared) continue;
    // Where process ids cannot be matched, every visible GPU is listed, though none may be the
    // job's.
    if (gpu.info.ownership == Ownership::Unknown && !was_given_gpus) continue;
    unused.push_back(&gpu);
    if (labels.size() < kMostNamed)
      labels.push_back(label_of(gpu.info) + (run.hosts.size() > 1 ? " of " + gpu.host : ""));
  }
  if (unused.empty()) return;

  if (unused.size() > kMostNamed)
    labels.push_back(format("and {} more", unused.size() - kMostNamed));
  Finding one = job.finding("gpu-unused", Severity::Warning, unused.front()->host);
  const std::size_t used = run.gpus.size() - unused.size();
  one.message =
      format("{} ran nothing in {}", join(labels, ", "), show_seconds(run.duration_seconds));
  one.message +=
      used > 0 ? format("; the job used {} of its {} GPUs.", used, run.gpus.size()) : ".";
  one.advice = used > 0 ? format(
                              "Ask for {} GPU{}, or start one process for each, as `torchrun "
                              "--nproc-per-node {}` does.",
                              used, used == 1 ? "" : "s", run.gpus.size() / run.hosts.size())
                        : "Check that the model is moved to the GPU and that "
                          "`torch.cuda.is_available()` is true, or ask for no GPU.";
  one.evidence.set("gpu", unused.front()->info.index);
  one.evidence.set("unused_gpus", unused.size());
  one.evidence.set("used_gpus", used);
  found.push_back(std::move(one));
}

}  // namespace rv::findings
