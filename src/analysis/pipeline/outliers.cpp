#include "analysis/pipeline/outliers.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/pipeline/finding_table.hpp"
#include "model/format.hpp"

namespace rv {

void note_finding(const findings::Diagnosis& found, std::vector<RankSummary>& ranks) {
  const bool is_of_one_rank =
      found.kind->scope != findings::FindingKind::Scope::AllRanks && found.alike.empty();
  if (ranks.size() < 2 || !found.process || !is_of_one_rank || found.severity == Severity::Info)
    return;
  for (RankSummary& rank : ranks) {
    if (rank.rank == found.process->rank && rank.host == found.host &&
        std::ranges::count(rank.oddities, found.kind->id) == 0)
      rank.oddities.emplace_back(found.kind->id);
  }
}

void note_odd_figures(std::vector<RankSummary>& ranks) {
  // Of two, neither is the odd one.
  if (ranks.size() < 3) return;
  for (const RankFigure& figure : rank_figures()) {
    const auto median = median_of(ranks, figure);
    for (RankSummary& rank : ranks) {
      const auto value = rank.*figure.value;
      if (!value || !median || std::abs(*value - *median) < figure.least_difference) continue;
      if (std::max(*value, *median) < findings::kOddRankFactor * std::min(*value, *median))
        continue;
      rank.oddities.push_back(format("{} {}", *value > *median ? "more" : "less", figure.name));
    }
  }
}

std::vector<const RankSummary*> odd_ranks(const std::vector<RankSummary>& ranks) {
  std::vector<const RankSummary*> odd;
  for (const RankSummary& rank : ranks) {
    if (!rank.oddities.empty()) odd.push_back(&rank);
  }
  std::ranges::stable_sort(odd, {}, [](const RankSummary* one) {
    return std::ranges::find(finding_ids(), one->oddities.front());
  });
  return odd;
}

std::vector<ShortRecording> hosts_that_stop_short(const Summary& summary) {
  const bool all_stop = std::ranges::all_of(
      summary.tasks, [](const TaskSummary& one) { return one.status == RunStatus::Interrupted; });
  const double end = summary.start_seconds + summary.duration_seconds;
  // Recorders that are killed together lose different amounts of their last seconds.
  const double notable =
      all_stop ? std::min(end, summary.attempt.duration_seconds - to_seconds(kLongestSilence))
               : end;
  std::vector<ShortRecording> found;
  for (const HostSummary& host : summary.hosts) {
    double first = notable;
    for (const std::size_t index : host.recordings) {
      const TaskSummary& task = summary.tasks[index];
      if (task.status == RunStatus::Interrupted) first = std::min(first, task.end_seconds);
    }
    if (first < notable - 1e-6) found.push_back({host.name, first});
  }
  std::ranges::stable_sort(found, {}, &ShortRecording::end_seconds);
  return found;
}

std::vector<std::string> odd_hosts(const Summary& summary) {
  std::vector<std::string> hosts;
  const auto add = [&](const std::string& host) {
    if (std::ranges::count(hosts, host) == 0) hosts.push_back(host);
  };
  for (const ShortRecording& one : hosts_that_stop_short(summary)) add(one.host);
  for (const RankSummary* rank : odd_ranks(summary.ranks)) add(rank->host);
  for (const Finding& finding : summary.findings) {
    const auto* host = finding.evidence.find<std::string>("host");
    if (host != nullptr && finding.severity != Severity::Info) add(*host);
  }
  return hosts;
}

}  // namespace rv
