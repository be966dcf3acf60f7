#include <algorithm>
#include <set>

#include "analysis/findings/rules/rules.hpp"

namespace rv::findings {

std::vector<StrayContext> find_stray_context(const JobFacts& job) {
  struct Holding {
    const GpuSummary* gpu = nullptr;
    double bytes = 0;
    bool is_used = false;
  };
  std::map<std::pair<std::size_t, int>, std::vector<Holding>> holdings;  // By recording and pid.
  for (const GpuSummary& gpu : job.summary().gpus) {
    for (const GpuSummary::Process& process : gpu.processes) {
      const auto bytes = process.figures.stat(Metric::GpuJobMemoryBytes, &Stats::max);
      const auto use = process.figures.stat(Metric::GpuJobUtilizationPercent, &Stats::mean);
      if (bytes)
        holdings[{process.recording, process.pid}].push_back(
            {&gpu, *bytes, use > kUnusedGpuPercent});
    }
  }
  // A process works on the GPU on which it holds most.
  std::set<const GpuSummary*> worked_on;
  for (auto& [holder, held] : holdings) {
    std::ranges::stable_sort(held, std::greater(), &Holding::bytes);
    worked_on.insert(held.front().gpu);
  }

  std::map<const GpuSummary*, std::vector<std::pair<ProcessName, double>>> strays;
  for (const ProcessSummary& process : job.summary().processes) {
    const ProcessInfo& info = process.info;
    const std::vector<Holding>& held = holdings[{process.recording, info.pid}];
    for (const Holding& one : held) {
      // A process that spreads a model over several GPUs has them to itself.
      if (worked_on.contains(one.gpu) && one.bytes < held.front().bytes &&
          one.bytes <= kLargestContext && !one.is_used)
        strays[one.gpu].emplace_back(ProcessName{info.pid, info.name, info.rank}, one.bytes);
    }
  }
  std::vector<StrayContext> found;
  for (const auto& [gpu, holders] : strays) {
    found.push_back({job.diagnosis(Severity::Warning, gpu->host), holders});
    found.back().gpu = gpu->info;
  }
  return found;
}

}  // namespace rv::findings
