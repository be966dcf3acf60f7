#include "analysis/ranks.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/findings/job_case.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

using enum Metric;

void add_known(std::optional<double>& sum, std::optional<double> part) {
  if (part) sum = sum.value_or(0) + *part;
}

std::optional<double> waiting_percent_of(const findings::RankAccount& rank) {
  if (rank.time == 0) return std::nullopt;
  Nanos waiting = 0;
  for (const auto& [site, place] : rank.sites) waiting += site.awaits_ranks ? place.time : 0;
  return 100.0 * static_cast<double>(waiting) / static_cast<double>(rank.time);
}

using RankIndex = std::map<std::pair<std::string, int>, RankSummary*>;

void add_processes(const Summary& summary, const RankIndex& ranks) {
  std::map<std::pair<std::size_t, int>, RankSummary*> by_pid;
  for (const ProcessSummary& process : summary.processes) {
    const auto found = ranks.find({process.host, process.info.rank.value_or(-1)});
    if (found == ranks.end()) continue;
    RankSummary& rank = *found->second;
    by_pid[{process.recording, process.info.pid}] = &rank;
    if (const auto time = process.figures.total(CpuTime); time && summary.duration_seconds > 0)
      add_known(rank.cpu_cores, *time / summary.duration_seconds);
    // Loader workers come and go with each epoch, so their peaks do not add up.
    if (process.info.pid == rank.pid)
      rank.peak_memory_bytes = process.figures.stat(MemoryBytes, &Stats::max);
  }
  for (const GpuSummary& gpu : summary.gpus) {
    for (const GpuSummary::Process& holder : gpu.processes) {
      const auto found = by_pid.find({holder.recording, holder.pid});
      const auto held = holder.figures.stat(GpuJobMemoryBytes, &Stats::max);
      if (found == by_pid.end() || held < found->second->peak_gpu_memory_bytes) continue;
      found->second->peak_gpu_memory_bytes = held;
      found->second->gpu_utilization_percent =
          gpu.info.ownership == Ownership::Shared
              ? holder.figures.stat(GpuJobUtilizationPercent, &Stats::mean)
              : gpu.figures.stat(GpuUtilizationPercent, &Stats::mean);
    }
  }
}

void note_findings(const Summary& summary, const RankIndex& ranks) {
  for (const Finding& finding : summary.findings) {
    const auto* host = finding.evidence.find<std::string>("host");
    const auto* number = finding.evidence.find<std::int64_t>("rank");
    // These name one rank for all.
    const bool is_common = finding.severity == Severity::Info || finding.id == "input-bound" ||
                           finding.id == "gpu-idle" ||
                           finding.evidence.find<std::int64_t>("others_alike") != nullptr;
    if (host == nullptr || number == nullptr || is_common) continue;
    const auto found = ranks.find({*host, static_cast<int>(*number)});
    if (found != ranks.end() && std::ranges::count(found->second->oddities, finding.id) == 0)
      found->second->oddities.push_back(finding.id);
  }
}

void note_outliers(std::vector<RankSummary>& ranks) {
  constexpr double kOddRatio = 1.3;
  // Of two, neither is the odd one.
  if (ranks.size() < 3) return;
  for (const RankFigure& figure : rank_figures()) {
    const auto median = median_of(ranks, figure);
    for (RankSummary& rank : ranks) {
      const auto value = rank.*figure.value;
      if (!value || !median || std::abs(*value - *median) < figure.least_difference) continue;
      if (std::max(*value, *median) < kOddRatio * std::min(*value, *median)) continue;
      rank.oddities.push_back(format("{} {}", *value > *median ? "more" : "less", figure.name));
    }
  }
}

std::vector<std::string> spans_of(const std::vector<int>& numbers) {
  std::vector<std::string> spans;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] - numbers[last] <= 1) ++last;
    spans.push_back(numbers[first] == numbers[last]
                        ? format("{}", numbers[first])
                        : format("{}-{}", numbers[first], numbers[last]));
  }
  return spans;
}

}  // namespace

const std::vector<RankFigure>& rank_figures() {
  static const std::vector<RankFigure> figures{
      {"waiting_percent", "waiting", &RankSummary::waiting_percent, Unit::Percent, 15},
      {"cpu_cores", "CPU", &RankSummary::cpu_cores, Unit::Cores, 0.5},
      {"peak_memory_bytes", "memory", &RankSummary::peak_memory_bytes, Unit::Bytes, 128 << 20},
      {"gpu_utilization_percent", "GPU use", &RankSummary::gpu_utilization_percent, Unit::Percent,
       15},
      {"peak_gpu_memory_bytes", "GPU memory", &RankSummary::peak_gpu_memory_bytes, Unit::Bytes,
       512 << 20}};
  return figures;
}

std::optional<double> median_of(const std::vector<RankSummary>& ranks, const RankFigure& figure) {
  std::vector<double> values;
  for (const RankSummary& rank : ranks) {
    if (const auto value = rank.*figure.value) values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::vector<const RankSummary*> odd_ranks(const std::vector<RankSummary>& ranks) {
  std::vector<const RankSummary*> odd;
  for (const RankSummary& rank : ranks) {
    if (!rank.oddities.empty()) odd.push_back(&rank);
  }
  std::ranges::stable_sort(odd, {}, [](const RankSummary* one) {
    return std::ranges::find(kFindingIds, one->oddities.front());
  });
  return odd;
}

std::vector<RankSummary> summarize_ranks(const findings::JobCase& job, const Summary& summary) {
  std::vector<RankSummary> ranks;
  for (const findings::RankAccount& one : job.ranks()) {
    ranks.push_back({.rank = one.rank,
                     .host = job.host_of(one),
                     .pid = one.process.pid,
                     .recording = one.task,
                     .exit = one.process.exit,
                     .waiting_percent = waiting_percent_of(one)});
  }
  RankIndex index;
  for (RankSummary& rank : ranks) index[{rank.host, rank.rank}] = &rank;
  add_processes(summary, index);
  if (ranks.size() > 1) note_findings(summary, index);
  note_outliers(ranks);
  return ranks;
}

std::string show_numbers(const std::vector<int>& numbers) {
  return join(spans_of(numbers), ", ");
}

std::string show_ranks(const std::vector<int>& ranks) {
  constexpr std::size_t kMostSpans = 5;
  std::vector<std::string> spans = spans_of(ranks);
  if (spans.size() <= kMostSpans)
    return format("rank{} {}", ranks.size() == 1 ? "" : "s", join(spans, ", "));
  spans.resize(kMostSpans - 1);
  return format("{} ranks ({} and more)", ranks.size(), join(spans, ", "));
}

}  // namespace rv
