#include <cmath>

#include "analysis/findings/facts/data_waits.hpp"
#include "analysis/findings/rules/rules.hpp"

namespace rv::findings {
namespace {

void set_cause(const RecordingFacts& run, const DataWaits& waits, InputBound& found) {
  const StackTime work = total_of(waits.loading.work);
  const auto share_of_work = [&](Nanos time) { return static_cast<double>(time) / work.time; };
  if (const auto spots = run.hotspots(waits.loading.work); !spots.empty()) {
    found.code = run.locate(spots.front().stack);
    found.code_share = share_of_work(spots.front().time);
  }

  const int workers = std::max(found.workers, 1);
  const double cores =
      run.figures.stat(Metric::CpuLimitCores, &Stats::final).value_or(1) / waits.trainers.size();
  const double cores_each = work.time > 0 ? share_of_work(work.on_cpu + work.cpu_wait) : 1;
  if (work.time > 0 && waits.loading.on_storage >= kSlowStorageShare * work.time) {
    found.cause = InputBound::Cause::SlowStorage;
    found.storage_share = share_of_work(waits.loading.on_storage);
  } else if (cores - workers * cores_each >= kSpareCores) {
    const double needed = workers * static_cast<double>(waits.total) /
                          std::max<Nanos>(waits.total - waits.waiting, 1);
    const double most =
        std::min(cores / std::max(cores_each, kLeastWorkerCores), kMostSuggestedWorkers);
    found.suggested_workers =
        std::max(found.workers + 1, static_cast<int>(std::min(std::ceil(needed), most)));
    if (work.cpu_wait > kWorkerCpuWait * work.time)
      found.cpu_wait_share = share_of_work(work.cpu_wait);
  } else {
    found.cause = InputBound::Cause::SlowWorkers;
  }
}

}  // namespace

std::vector<InputBound> find_input_bound(const RecordingFacts& run) {
  const auto waits = significant_data_waits(run);
  if (!waits) return {};
  const ProcessList& trainers = waits->trainers;
  const double warning_share =
      waits->has_no_workers && run.gpus.empty() ? kDataWaitWarningOnCpu : kDataWaitWarning;
  InputBound found{
      run.diagnosis(waits->share() >= warning_share ? Severity::Warning : Severity::Info,
                    trainers.front()->began(), run.end)};
  if (trainers.size() == 1) found.process = trainers.front()->name();
  found.share = run.share_of_run(waits->waiting / std::ssize(trainers));
  found.share_of_training = waits->share();
  found.workers = waits->loading.workers;
  found.uses_loader = waits->for_results == 0;
  const auto wait = run.locate(run.hotspots(waits->stacks).front().stack);
  if (!waits->has_no_workers) found.wait = wait;
  if (waits->loading.work.empty()) found.code = wait;
  set_cause(run, *waits, found);
  return {found};
}

}  // namespace rv::findings
