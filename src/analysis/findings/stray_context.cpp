#include <algorithm>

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

// Each process's GPUs, the one that it works on first.
std::map<int, std::vector<Holding>> holdings_by_pid(const Case& run) {
  std::map<int, std::vector<Holding>> holdings;
  for (const GpuSummary& gpu : run.gpus) {
    for (const GpuSummary::Process& process : gpu.processes) {
      const Figures& figures = process.figures;
      const auto bytes = figures.stat(Metric::GpuJobMemoryBytes, &Stats::max);
      if (bytes)
        holdings[process.pid].push_back(
            {&gpu, *bytes,
             figures.stat(Metric::GpuJobUtilizationPercent, &Stats::mean).value_or(0)});
    }
  }
  for (auto& [pid, held] : holdings)
    std::ranges::stable_sort(held, std::greater(), &Holding::bytes);
  return holdings;
}

}  // namespace

void find_stray_context(const Case& run, Findings& found) {
  const auto holdings = holdings_by_pid(run);
  for (const GpuSummary& gpu : run.gpus) {
    // A process that spreads a model over several GPUs has them to itself.
    if (std::ranges::none_of(holdings,
                             [&](const auto& one) { return one.second.front().gpu == &gpu; }))
      continue;
    std::vector<std::string> names;
    std::vector<Evidence> holders;
    double wasted = 0;
    for (const auto& [id, process] : run.processes()) {
      const auto held = holdings.find(process.info.pid);
      if (held == holdings.end()) continue;
      const auto stray = std::ranges::find(held->second, &gpu, &Holding::gpu);
      if (stray == held->second.end() || stray->bytes >= held->second.front().bytes ||
          stray->bytes > kLargestContext || stray->utilization > 1)
        continue;
      names.push_back(process.info.rank ? format("rank {}", *process.info.rank) : show(process));
      identify(holders.emplace_back(), process);
      holders.back().set("memory_bytes", stray->bytes);
      wasted += stray->bytes;
    }
    if (names.empty()) continue;
    Finding one = run.finding("stray-context", Severity::Warning, run.begin, run.end);
    one.message = format("{} held {} on {}, while working on another GPU.",
                         capitalized(join(names, ", ")), show_bytes(wasted), label_of(gpu.info));
    one.advice =
        "Call `torch.cuda.set_device(local_rank)` before anything touches CUDA, and give "
        "`torch.load` a `map_location`.";
    one.evidence.set("gpu", gpu.info.index);
    one.evidence.set("memory_bytes", wasted);
    one.evidence.set("processes", holders);
    found.push_back(std::move(one));
  }
}

}  // namespace rv::findings
