#include "analysis/findings/rules.hpp"

#include <algorithm>
#include <tuple>

namespace rv::findings {

bool has(const Findings& found, std::string_view id) {
  return std::ranges::count(found, id, &Finding::id) != 0;
}

Findings find_all(const Case& run) {
  constexpr std::array kRules{find_oom_kill,        find_shm_full,      find_gpu_fault,
                              find_gpu_memory_full, find_killed,        find_failed,
                              find_terminated,      find_hang,          find_memory_leak,
                              find_descriptor_leak, find_input_bound,   find_gpu_idle,
                              find_io_bound,        find_cpu_throttled, find_cpu_oversubscribed,
                              find_gpu_throttled,   find_survivors};
  Findings found;
  if (run.end <= run.begin) return found;
  for (const auto rule : kRules) rule(run, found);
  return found;
}

Findings find_all(const JobCase& job) {
  constexpr std::array kRules{find_first_death,       name_early_leaver, find_hung_ranks,
                              find_straggler,         find_gpu_unused,   find_stray_context,
                              find_oversized_request, merge_alike};
  Findings found;
  if (job.summary().duration_seconds <= 0) return found;
  for (const TaskAccount& task : job.tasks())
    found.insert(found.end(), task.found.begin(), task.found.end());
  for (const auto rule : kRules) rule(job, found);
  return found;
}

void arrange(Findings& findings, const std::vector<std::string>& ignored) {
  std::erase_if(findings,
                [&](const Finding& one) { return std::ranges::count(ignored, one.id) != 0; });
  std::ranges::stable_sort(findings, {}, [](const Finding& one) {
    return std::tuple{-static_cast<int>(one.severity), !one.active,
                      std::ranges::find(kFindingIds, one.id)};
  });
}

}  // namespace rv::findings
