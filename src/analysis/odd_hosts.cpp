#include "analysis/odd_hosts.hpp"

#include <algorithm>

namespace rv {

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
