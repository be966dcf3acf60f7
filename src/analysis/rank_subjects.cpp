#include "analysis/rank_subjects.hpp"

#include <map>

namespace rv {

std::vector<RankSubjects> find_rank_subjects(const Summary& summary) {
  std::vector<RankSubjects> all(summary.ranks.size());
  std::map<std::pair<std::size_t, int>, std::size_t> by_rank;
  for (std::size_t row = 0; row < all.size(); ++row)
    by_rank[{summary.ranks[row].recording, summary.ranks[row].rank}] = row;

  std::map<std::pair<std::size_t, int>, std::size_t> by_pid;
  for (const ProcessSummary& process : summary.processes) {
    const auto found = by_rank.find({process.recording, process.info.rank.value_or(-1)});
    if (found == by_rank.end()) continue;
    const std::size_t row = by_pid[{process.recording, process.info.pid}] = found->second;
    all[row].processes.push_back({process.recording, process.subject});
    if (process.info.pid == summary.ranks[row].pid) all[row].trainer = all[row].processes.back();
  }

  std::vector<std::optional<double>> most_held(all.size());
  for (const GpuSummary& gpu : summary.gpus) {
    for (const GpuSummary::Process& holder : gpu.processes) {
      const auto found = by_pid.find({holder.recording, holder.pid});
      const auto held = holder.figures.stat(Metric::GpuJobMemoryBytes, &Stats::max);
      if (found == by_pid.end() || held < most_held[found->second]) continue;
      most_held[found->second] = held;
      RankSubjects& rank = all[found->second];
      const bool is_shared = gpu.info.ownership == Ownership::Shared;
      rank.holder = {holder.recording, holder.subject};
      rank.gpu_user = is_shared ? rank.holder : Sighting{gpu.recording, gpu.subject};
      rank.gpu_use = is_shared ? Metric::GpuJobUtilizationPercent : Metric::GpuUtilizationPercent;
    }
  }
  return all;
}

}  // namespace rv
