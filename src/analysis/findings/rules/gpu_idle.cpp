#include <algorithm>

#include "analysis/findings/rules/rules.hpp"

namespace rv::findings {
namespace {

// Returns what the processes' workers were busy with while the GPUs were idle.
std::optional<CodeLocation> code_of_workers(const RecordingFacts& run, const ProcessList& parents) {
  StackTimes stacks;
  for (const ProcessFacts* parent : parents) {
    for (const ProcessFacts* worker : run.children_of(*parent))
      add_to(stacks, worker->while_gpu_idle);
  }
  const auto spots = run.hotspots(stacks, [&](StackId stack, const StackTime& spent) {
    return run.is_in(stack, Activity::AwaitingWork) ? 0 : spent.time;
  });
  return spots.empty() ? std::nullopt : run.locate(spots.front().stack);
}

// Returns the main processes, and other Python programs that a shell runs before or after them.
ProcessList programs_of(const RecordingFacts& run) {
  const ProcessList main = run.main_processes();
  ProcessList programs = main;
  for (const auto& [id, process] : run.processes()) {
    const ProcessFacts* parent = run.process(process.info.parent);
    const auto overlaps = [one = &process](const ProcessFacts* other) {
      return one->began() < other->ended().value_or(kForever) &&
             other->began() < one->ended().value_or(kForever);
    };
    if (parent != nullptr && parent->main_thread.empty() && std::ranges::none_of(main, overlaps))
      programs.push_back(&process);
  }
  return programs;
}

std::vector<GpuIdle::Cause> causes_of_idleness(const RecordingFacts& run, double share) {
  constexpr std::size_t kMostCauses = 3;
  const ProcessList programs = programs_of(run);
  StackTimes waiting;
  StackTimes working;
  for (const ProcessFacts* program : programs) {
    for (const auto& [stack, spent] : program->while_gpu_idle)
      (data_wait_in(run.table(), stack) ? waiting : working)[stack] += spent;
  }
  std::vector<Hotspot> spots = run.hotspots(working);
  std::ranges::copy(run.hotspots(waiting), std::back_inserter(spots));
  std::ranges::stable_sort(spots, std::greater(), &Hotspot::time);
  const double total = total_of(waiting).time + total_of(working).time;

  std::vector<GpuIdle::Cause> causes;
  for (const Hotspot& spot : spots) {
    const double part = share * spot.time / total;
    if (causes.size() == kMostCauses || (!causes.empty() && part < kSmallestIdleCause)) break;
    const auto wait = data_wait_in(run.table(), spot.stack);
    causes.push_back({run.locate(spot.stack).value(), part, wait});
    if (wait && wait != Activity::LoadingData)
      causes.back().workers = code_of_workers(run, programs);
  }
  return causes;
}

}  // namespace

std::vector<GpuIdle> find_gpu_idle(const RecordingFacts& run) {
  const auto& idleness = run.history.idleness().gpus();
  std::vector<const GpuSummary*> idle;
  double sum = 0;
  for (const GpuSummary& gpu : run.gpus) {
    if (!idleness.contains(gpu.subject) || gpu.info.ownership == Ownership::Shared) continue;
    const GpuIdleness::Gpu& times = idleness.at(gpu.subject);
    // A GPU that the job took late was not idle for the time before.
    const double share = static_cast<double>(times.idle) / std::max<Nanos>(times.observed, 1) *
                         run.share_of_run(run.end - run.rollup.find(gpu.subject)->subject.began);
    if (times.idle < kShortestGpuIdleTime || share < kGpuIdleShare) continue;
    idle.push_back(&gpu);
    sum += share;
  }
  if (idle.empty()) return {};

  const GpuSummary* idlest =
      std::ranges::max(idle, {}, [&](const auto* gpu) { return idleness.at(gpu->subject).idle; });
  const GpuIdleness::Gpu& worst = idleness.at(idlest->subject);
  const double share = sum / idle.size();
  const auto is_unsure = [](const auto* gpu) { return gpu->info.ownership == Ownership::Unknown; };
  GpuIdle found{run.diagnosis(share >= kGpuIdleWarning ? Severity::Warning : Severity::Info,
                              worst.longest_begin, worst.longest_end),
                idle.size(), std::ranges::any_of(idle, is_unsure), causes_of_idleness(run, share)};
  found.active = run.is_recent(worst.last_idle);
  found.gpu = idlest->info;
  found.share = share;
  if (!found.causes.empty()) found.code = found.causes.front().code;
  return {found};
}

}  // namespace rv::findings
