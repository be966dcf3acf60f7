#include "analysis/findings/facts/data_waits.hpp"

#include <algorithm>

namespace rv::findings {
namespace {

void add_work(const RecordingFacts& run, const StackTimes& stacks, Loading& loading) {
  for (const auto& [stack, spent] : stacks) {
    if (run.is_in(stack, Activity::AwaitingWork) || run.is_in(stack, Activity::Importing)) continue;
    loading.work[stack] += spent;
    loading.on_storage += run.is_in(stack, Activity::Network)
                              ? spent.time - spent.on_cpu - spent.cpu_wait
                              : spent.disk_wait;
  }
}

void add_workers(const RecordingFacts& run, const ProcessFacts& parent, ProcessList& workers) {
  const auto runs_user_code = [&](const auto& one) {
    return run.code().innermost(one.first) != kEmptyStack &&
           !run.is_in(one.first, Activity::AwaitingWork);
  };
  for (const ProcessFacts* child : run.children_of(parent)) {
    if (child->role == Role::LoaderWorker ||
        std::ranges::any_of(child->main_thread, runs_user_code)) {
      workers.push_back(child);
    } else if (child->id() > parent.id() && !child->main_thread.empty()) {
      // A fork server stands between a program and its workers.
      add_workers(run, *child, workers);
    }
  }
}

Loading loading_by_workers(const RecordingFacts& run, const ProcessList& trainers) {
  const auto busy_share = [&](const ProcessFacts* worker) {
    Loading own;
    add_work(run, worker->main_thread, own);
    return static_cast<double>(total_of(own.work).time) /
           std::max(total_of(worker->main_thread).time, kSecond);
  };
  Loading loading;
  for (const ProcessFacts* trainer : trainers) {
    ProcessList workers;
    add_workers(run, *trainer, workers);
    if (workers.empty()) continue;
    // The workers of another loader, such as validation's, are mostly idle.
    const double busiest = busy_share(std::ranges::max(workers, {}, busy_share));
    std::vector<std::pair<Nanos, int>> changes;
    for (const ProcessFacts* worker : workers) {
      if (busy_share(worker) < kIdleWorker * busiest) continue;
      add_work(run, worker->main_thread, loading);
      changes.emplace_back(worker->began(), 1);
      changes.emplace_back(worker->ended().value_or(kForever), -1);
    }
    std::ranges::sort(changes);
    int alive = 0;
    for (const auto& [time, change] : changes)
      loading.workers = std::max(loading.workers, alive += change);
  }
  return loading;
}

bool are_gpus_busy(const RecordingFacts& run) {
  return !run.gpus.empty() && std::ranges::all_of(run.gpus, [](const GpuSummary& gpu) {
    return gpu.info.ownership != Ownership::Shared &&
           gpu.figures.stat(Metric::GpuUtilizationPercent, &Stats::p50) >= kBusyGpuPercent;
  });
}

}  // namespace

std::optional<DataWaits> significant_data_waits(const RecordingFacts& run) {
  DataWaits waits{run.main_processes()};
  Nanos own_work = 0;
  Nanos own_loading = 0;
  for (const ProcessFacts* trainer : waits.trainers) {
    for (const auto& [stack, spent] : trainer->main_thread) {
      if (run.is_in(stack, Activity::Importing) || !runs_the_program(run.table(), stack)) continue;
      waits.total += spent.time;
      const auto wait = data_wait_in(run.table(), stack);
      if (!wait) {
        if (run.code().innermost(stack) != kEmptyStack) own_work += spent.time;
        continue;
      }
      waits.stacks[stack] += spent;
      waits.waiting += spent.time;
      if (wait == Activity::LoadingData) own_loading += spent.time;
      if (wait == Activity::AwaitingResults) waits.for_results += spent.time;
    }
  }
  const auto trainers = std::ssize(waits.trainers);
  const auto& stalls = run.history.stalls();
  const Nanos stalled = stalls.empty() ? 0 : stalls.back().end - stalls.back().begin;
  if (trainers == 0 || waits.waiting < kShortestDataWait * trainers || are_gpus_busy(run) ||
      waits.share() < kDataWaitShare || stalled * trainers > kHungDataWait * waits.waiting)
    return std::nullopt;

  waits.has_no_workers = 2 * own_loading > waits.waiting;
  if (waits.has_no_workers) {
    add_work(run, waits.stacks, waits.loading);
    return waits;
  }
  waits.loading = loading_by_workers(run, waits.trainers);
  // A program that only hands out tasks and gathers their results is meant to wait.
  const bool only_gathers = 2 * waits.for_results > waits.waiting &&
                            (waits.loading.workers == 0 || own_work < kLeastOwnWork * waits.total);
  return only_gathers ? std::nullopt : std::optional(std::move(waits));
}

}  // namespace rv::findings
