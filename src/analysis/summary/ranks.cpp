#include "analysis/summary/ranks.hpp"

#include <map>

#include "analysis/series/combine.hpp"
#include "analysis/summary/run_figures.hpp"
#include "model/format.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

using enum Metric;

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

void add_rank_figures(RunFigures& run) {
  std::map<std::pair<std::size_t, int>, RankSummary*> by_rank;
  std::map<std::pair<std::size_t, int>, RankSummary*> by_pid;
  for (RankSummary& rank : run.ranks) by_rank[{rank.recording, rank.rank}] = &rank;
  for (const ProcessSummary& process : run.processes) {
    const auto found = by_rank.find({process.recording, process.info.rank.value_or(-1)});
    if (found == by_rank.end()) continue;
    RankSummary& rank = *found->second;
    by_pid[{process.recording, process.info.pid}] = &rank;
    rank.subjects.processes.push_back({process.recording, process.subject});
    if (const auto time = process.figures.total(CpuTime); time && run.duration_seconds > 0)
      rank.cpu_cores = rank.cpu_cores.value_or(0) + *time / run.duration_seconds;
    // Loader workers come and go with each epoch, so their peaks do not add up.
    if (process.info.pid != rank.pid) continue;
    rank.subjects.trainer = rank.subjects.processes.back();
    rank.peak_memory_bytes = process.figures.stat(MemoryBytes, &Stats::max);
  }
  for (const GpuSummary& gpu : run.gpus) {
    const bool is_shared = gpu.info.ownership == Ownership::Shared;
    for (const GpuSummary::Process& holder : gpu.processes) {
      const auto found = by_pid.find({holder.recording, holder.pid});
      const auto held = holder.figures.stat(GpuJobMemoryBytes, &Stats::max);
      if (found == by_pid.end() || held < found->second->peak_gpu_memory_bytes) continue;
      RankSummary& rank = *found->second;
      RankSubjects& subjects = rank.subjects;
      subjects.holder = {holder.recording, holder.subject};
      subjects.gpu_user = is_shared ? subjects.holder : SubjectRef{gpu.recording, gpu.subject};
      subjects.gpu_use = gpu.utilization_metric();
      rank.peak_gpu_memory_bytes = held;
      rank.gpu_utilization_percent =
          (is_shared ? holder.figures : gpu.figures).stat(subjects.gpu_use, &Stats::mean);
    }
  }
}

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
  return values.empty() ? std::nullopt : std::optional(median(values));
}

std::string show_some(std::vector<std::string> names, std::size_t most, const char* last_link) {
  if (names.size() <= most) return join(names, ", ");
  const std::size_t more = names.size() - most;
  names.resize(most);
  return format("{}{} {} more", join(names, ", "), last_link, more);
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
