#include <algorithm>

#include "analysis/findings/rules/rules.hpp"
#include "model/text.hpp"

namespace rv::findings {
namespace {

// Some helpers end by themselves, once they notice that their parent has.
bool is_about_to_exit(const RecordingFacts& run, const ProcessFacts& process) {
  // Lightning's first rank does not wait for those that it started.
  if (!run.has_job_failed() && process.info.rank && process.info.rank_source == RankSource::Local)
    return true;
  if (process.role == Role::LoaderWorker) {
    const auto& stalls = run.history.stalls();
    return stalls.empty() || !lasted_to_end(run, stalls.back()) ||
           !is_stuck_at_work(run, stalls.back(), process);
  }
  const std::string command = join(process.info.command, " ");
  const auto runs = [&](const char* helper) { return command.find(helper) != std::string::npos; };
  return runs("resource_tracker") || runs("torch_shm_manager") || runs("compile_worker");
}

}  // namespace

std::vector<Survivors> find_survivors(const RecordingFacts& run) {
  if (!run.has_job_ended() || run.outline.ending->reason == RunEnding::Reason::Restarted) return {};
  Survivors found{run.diagnosis(Severity::Warning, run.end, run.end)};
  if (!run.gpus.empty()) found.gpu_memory_bytes = 0;
  for (const auto& [id, process] : run.processes()) {
    if (process.ended() || process.info.is_root || is_about_to_exit(run, process)) continue;
    found.processes.push_back(process.name());
    found.memory_bytes += process.figures.last(Metric::MemoryBytes).value_or(0);
    for (const GpuSummary& gpu : run.gpus) {
      const auto held =
          std::ranges::find(gpu.processes, process.info.pid, &GpuSummary::Process::pid);
      if (held == gpu.processes.end()) continue;
      *found.gpu_memory_bytes +=
          held->figures.stat(Metric::GpuJobMemoryBytes, &Stats::final).value_or(0);
    }
  }
  if (found.processes.empty()) return {};
  found.process = found.processes.front();
  return {found};
}

}  // namespace rv::findings
