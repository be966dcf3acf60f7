#include <algorithm>

#include "analysis/findings/rules.hpp"

namespace rv::findings {
namespace {

// From outside, a CUDA out-of-memory error is an ordinary failure with little left on a GPU.
std::string gpu_headroom(const Case& run, Nanos time, Evidence& evidence) {
  const GpuSummary* fullest = nullptr;
  double least_free = 0;
  for (const GpuSummary& gpu : run.gpus) {
    const auto size = gpu.figures.stat(Metric::GpuMemoryTotalBytes, &Stats::final);
    for (const Timeline::Slice& slice : run.history.timeline().slices()) {
      const Timeline::Level* used = slice.find(gpu.subject, Metric::GpuMemoryUsedBytes);
      if (!size || used == nullptr || slice.end < time - 5 * kSecond || slice.begin > time)
        continue;
      if (fullest != nullptr && *size - used->max >= least_free) continue;
      fullest = &gpu;
      least_free = *size - used->max;
    }
  }
  if (fullest == nullptr) return "";
  evidence.set("gpu", fullest->info.index);
  evidence.set("gpu_headroom_bytes", least_free);
  return format(" {} had {} of {} to spare.", label_of(fullest->info), show_bytes(least_free),
                show_bytes(*fullest->figures.stat(Metric::GpuMemoryTotalBytes, &Stats::final)));
}

}  // namespace

void find_failed(const Case& run, Findings& found) {
  const auto death = find_death(run);
  if (!death || !death->exit.code) return;
  const auto explains = [](const Finding& one) {
    return one.active && (one.id == "oom-kill" || one.id == "shm-full");
  };
  if (std::ranges::any_of(found, explains)) return;

  Finding one = run.finding("failed", Severity::Critical, death->time, death->time);
  one.message = format("{} {}exited with code {} after {}.",
                       death->first == nullptr ? "The job" : capitalized(show(*death->first)),
                       death->first == run.root() ? "" : "was the first to fail: it ",
                       *death->exit.code, show_seconds(run.recording.elapsed(death->time)));
  if (death->first != nullptr) one.message += last_seen(run, *death->first, one.evidence);
  const std::string headroom = gpu_headroom(run, death->time, one.evidence);
  one.message += headroom;
  one.advice = "Its own error message is the one to read.";
  if (!headroom.empty()) one.advice += " If that says \"CUDA out of memory\", use smaller batches.";
  one.evidence.set("exit_code", *death->exit.code);
  found.push_back(std::move(one));
}

}  // namespace rv::findings
