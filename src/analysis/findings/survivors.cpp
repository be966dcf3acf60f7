#include <algorithm>

#include "analysis/findings/rules.hpp"
#include "analysis/findings/stack_patterns.hpp"
#include "analysis/findings/stalls.hpp"
#include "model/text.hpp"

namespace rv::findings {
namespace {

bool is_stuck_worker(const Case& run, const Process& process) {
  const auto& stalls = run.history.stalls();
  if (stalls.empty() || !lasted_to_end(run, stalls.back())) return false;
  const StackId stack = stack_during(run, stalls.back(), process);
  return stack != kEmptyStack && !awaits_work(run.table(), stack);
}

// These end by themselves, once they notice that their parent has.
bool is_leaving(const Case& run, const Process& process) {
  if (process.role == Role::LoaderWorker) return !is_stuck_worker(run, process);
  const std::string command = join(process.info.command, " ");
  const auto runs = [&](const char* helper) { return command.find(helper) != std::string::npos; };
  return runs("resource_tracker") || runs("torch_shm_manager") || runs("compile_worker");
}

double gpu_memory_of(const Case& run, const Process& process) {
  double bytes = 0;
  for (const GpuSummary& gpu : run.gpus) {
    const auto share =
        std::ranges::find(gpu.processes, process.info.pid, &GpuSummary::Process::pid);
    if (share != gpu.processes.end())
      bytes += share->figures.stat(Metric::GpuJobMemoryBytes, &Stats::final).value_or(0);
  }
  return bytes;
}

}  // namespace

void find_survivors(const Case& run, Findings& found) {
  constexpr std::size_t kMostNamed = 3;
  if (!run.has_job_ended() || run.outline.ending->reason == RunEnding::Reason::Restarted) return;
  std::vector<const Process*> survivors;
  for (const auto& [id, process] : run.processes()) {
    // Lightning's first rank does not wait for those that it started.
    const bool is_finishing =
        !run.has_job_failed() && process.info.rank && process.info.rank_source == RankSource::Local;
    if (!process.ended() && !process.info.is_root && !is_leaving(run, process) && !is_finishing)
      survivors.push_back(&process);
  }
  if (survivors.empty()) return;

  double memory = 0;
  double gpu_memory = 0;
  std::vector<std::string> names;
  std::vector<std::string> pids;
  std::vector<Evidence> processes;
  for (const Process* process : survivors) {
    memory += process->figures.last(Metric::MemoryBytes).value_or(0);
    gpu_memory += gpu_memory_of(run, *process);
    identify(processes.emplace_back(), *process);
    pids.push_back(std::to_string(process->info.pid));
    if (names.size() < kMostNamed) names.push_back(show(*process));
  }
  if (survivors.size() > kMostNamed)
    names.push_back(format("and {} more", survivors.size() - kMostNamed));
  Finding one = run.finding("survivors", Severity::Warning, run.end, run.end);
  one.message =
      format("{} outlived the job, holding {} of memory{}.", capitalized(join(names, ", ")),
             show_bytes(memory),
             gpu_memory > 0 ? format(" and {} of GPU memory", show_bytes(gpu_memory)) : "");
  pids.resize(std::min<std::size_t>(pids.size(), 16));
  one.advice = format(
      "If that was not meant, check with `ps -fp {}` on {} and end what is left. Have the job wait "
      "for its children.",
      join(pids, ","), run.recording.host);
  identify(one.evidence, *survivors.front());
  one.evidence.set("processes", processes);
  one.evidence.set("memory_bytes", memory);
  if (!run.gpus.empty()) one.evidence.set("gpu_memory_bytes", gpu_memory);
  found.push_back(std::move(one));
}

}  // namespace rv::findings
