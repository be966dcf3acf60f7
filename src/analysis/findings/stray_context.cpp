#include <algorithm>
#include <set>

#include "analysis/findings/rules.hpp"
#include "model/text.hpp"

namespace rv::findings {
namespace {

// A CUDA context with its libraries takes some hundreds of MiB.
constexpr double kLargestContext = 1536 << 20;

struct Holding {
  const GpuSummary* gpu = nullptr;
  double bytes = 0;
  double utilization = 0;
};

using Holder = std::pair<std::size_t, int>;  // A recording and a pid.

// Each process's GPUs, the one that it works on first.
std::map<Holder, std::vector<Holding>> holdings_of(const Summary& run) {
  std::map<Holder, std::vector<Holding>> holdings;
  for (const GpuSummary& gpu : run.gpus) {
    for (const GpuSummary::Process& process : gpu.processes) {
      const Figures& figures = process.figures;
      const auto bytes = figures.stat(Metric::GpuJobMemoryBytes, &Stats::max);
      if (bytes)
        holdings[{process.recording, process.pid}].push_back(
            {&gpu, *bytes,
             figures.stat(Metric::GpuJobUtilizationPercent, &Stats::mean).value_or(0)});
    }
  }
  for (auto& [holder, held] : holdings)
    std::ranges::stable_sort(held, std::greater(), &Holding::bytes);
  return holdings;
}

}  // namespace

void find_stray_context(const JobCase& job, Findings& found) {
  const auto holdings = holdings_of(job.summary());
  std::set<const GpuSummary*> worked_on;
  for (const auto& [holder, held] : holdings) worked_on.insert(held.front().gpu);
  std::map<const GpuSummary*, std::vector<std::pair<const ProcessSummary*, double>>> strays;
  for (const ProcessSummary& process : job.summary().processes) {
    const auto held = holdings.find({process.recording, process.info.pid});
    if (held == holdings.end()) continue;
    for (const Holding& one : held->second) {
      // A process that spreads a model over several GPUs has them to itself.
      if (worked_on.contains(one.gpu) && one.bytes < held->second.front().bytes &&
          one.bytes <= kLargestContext && one.utilization <= 1)
        strays[one.gpu].emplace_back(&process, one.bytes);
    }
  }
  for (const auto& [gpu, processes] : strays) {
    std::vector<std::string> names;
    std::vector<Evidence> holders;
    double wasted = 0;
    for (const auto& [process, bytes] : processes) {
      const ProcessInfo& info = process->info;
      names.push_back(info.rank ? format("rank {}", *info.rank)
                                : format("`{}` (pid {})", info.name, info.pid));
      Evidence& holder = holders.emplace_back();
      holder.set("pid", info.pid);
      holder.set("process", info.name);
      holder.set("rank", info.rank);
      holder.set("memory_bytes", bytes);
      wasted += bytes;
    }
    Finding one = job.finding("stray-context", Severity::Warning, gpu->host);
    one.message = format("{} held {} on {}, while working on another GPU.",
                         capitalized(join(names, ", ")), show_bytes(wasted), label_of(gpu->info));
    one.advice =
        "Call `torch.cuda.set_device(local_rank)` before anything touches CUDA, and give "
        "`torch.load` a `map_location`.";
    one.evidence.set("gpu", gpu->info.index);
    one.evidence.set("memory_bytes", wasted);
    one.evidence.set("processes", holders);
    found.push_back(std::move(one));
  }
}

}  // namespace rv::findings
