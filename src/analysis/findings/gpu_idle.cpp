#include <algorithm>

#include "analysis/findings/rules.hpp"
#include "analysis/findings/stack_patterns.hpp"
#include "model/text.hpp"

namespace rv::findings {
namespace {

constexpr Nanos kShortestIdleness = 2 * kSecond;
constexpr double kNotableIdleShare = 0.15;
constexpr double kWarningIdleShare = 0.25;
constexpr std::size_t kMostCauses = 3;

Nanos all_its_time(StackId /*stack*/, const StackTime& spent) {
  return spent.time;
}

// What the trainers' workers were busy with while the GPUs were idle.
std::optional<Place> workers_place(const Case& run, const std::vector<const Process*>& trainers) {
  StackTimes stacks;
  for (const Process* trainer : trainers) {
    for (const Process* worker : run.children_of(*trainer)) add_to(stacks, worker->while_gpu_idle);
  }
  const auto places = run.places(stacks, [&](StackId stack, const StackTime& spent) {
    return awaits_work(run.table(), stack) ? 0 : spent.time;
  });
  return places.empty() ? std::nullopt : std::optional(places.front());
}

// The leaders, and the other Python programs that a shell script runs before or after them.
std::vector<const Process*> drivers_of(const Case& run) {
  std::vector<const Process*> drivers = run.leaders();
  const auto apart = [](const Process& one, const Process* other) {
    return one.began() >= other->ended().value_or(kForever) ||
           one.ended().value_or(kForever) <= other->began();
  };
  const std::vector<const Process*> leaders = drivers;
  for (const auto& [id, process] : run.processes()) {
    const Process* parent = run.process(process.info.parent);
    if (parent == nullptr || !parent->main_thread.empty()) continue;
    if (std::ranges::all_of(leaders, std::bind_front(apart, std::cref(process))))
      drivers.push_back(&process);
  }
  return drivers;
}

void split_by_cause(const Case& run, double share, Finding& one) {
  const std::vector<const Process*> trainers = drivers_of(run);
  StackTimes waiting;
  StackTimes working;
  for (const Process* trainer : trainers) {
    for (const auto& [stack, spent] : trainer->while_gpu_idle) {
      (data_wait_in(run.table(), stack) == DataWait::None ? working : waiting)[stack] += spent;
    }
  }
  std::vector<Place> places = run.places(working, all_its_time);
  std::ranges::copy(run.places(waiting, all_its_time), std::back_inserter(places));
  std::ranges::stable_sort(places, std::greater(), &Place::time);
  const double total = total_of(waiting).time + total_of(working).time;

  std::vector<std::string> parts;
  std::vector<Evidence> causes;
  for (const Place& place : places) {
    const double part = share * place.time / total;
    if (causes.size() == kMostCauses || (!causes.empty() && part < 0.03)) break;
    const DataWait wait = data_wait_in(run.table(), place.stack);
    const bool is_waiting = wait == DataWait::Loader || wait == DataWait::Results;
    std::string text = format("{} of the run {}in {}", show_share(part),
                              is_waiting ? "waiting for data " : "", run.show(place.stack));
    Evidence& cause = causes.emplace_back();
    cause.set("share", part);
    run.locate(cause, place.stack);
    if (const auto busy = is_waiting ? workers_place(run, trainers) : std::nullopt) {
      text += format(", while the workers ran {}", run.show(busy->stack));
      std::vector<Evidence> workers(1);
      run.locate(workers.front(), busy->stack);
      cause.set("workers", workers);
    }
    parts.push_back(std::move(text));
  }
  if (parts.empty()) {
    one.message += '.';
    one.advice =
        "With no Python stacks from that time, the cause is not known. `runvitals report` shows "
        "CPU and I/O at "
        "those moments.";
    return;
  }
  one.message += format(": {}.", join(parts, "; "));
  run.locate(one.evidence, places.front().stack);
  one.evidence.set("causes", causes);
  one.advice = data_wait_in(run.table(), places.front().stack) != DataWait::None
                   ? "Feed it faster: use more loader workers, or make their work cheaper."
                   : format("Do the work in {} less often, in the background, or on the GPU.",
                            run.show(places.front().stack));
}

}  // namespace

void find_gpu_idle(const Case& run, Findings& found) {
  const GpuSummary* idlest = nullptr;
  const GpuIdleness::Gpu* worst = nullptr;
  std::vector<std::string> labels;
  double sum = 0;
  bool is_unsure = false;
  const auto share_of = [](const GpuIdleness::Gpu& gpu) {
    return static_cast<double>(gpu.idle) / std::max<Nanos>(gpu.observed, 1);
  };
  for (const GpuSummary& gpu : run.gpus) {
    const auto tally = run.history.idleness().gpus().find(gpu.subject);
    if (tally == run.history.idleness().gpus().end() || gpu.info.ownership == Ownership::Shared)
      continue;
    // A GPU that the job took late was not idle for the time before.
    const double share = share_of(tally->second) *
                         run.share_of_run(run.end - run.rollup.find(gpu.subject)->subject.began);
    if (tally->second.idle < kShortestIdleness || share < kNotableIdleShare) continue;
    labels.push_back(label_of(gpu.info));
    sum += share;
    is_unsure |= gpu.info.ownership == Ownership::Unknown;
    if (worst != nullptr && tally->second.idle <= worst->idle) continue;
    idlest = &gpu;
    worst = &tally->second;
  }
  if (idlest == nullptr) return;

  const double share = sum / labels.size();
  Finding one =
      run.finding("gpu-idle", share >= kWarningIdleShare ? Severity::Warning : Severity::Info,
                  worst->longest_begin, worst->longest_end);
  one.active = run.is_recent(worst->last_idle);
  one.message =
      format("{} idle for {} of the run",
             labels.size() == 1 ? labels.front() + " was" : format("{} GPUs were", labels.size()),
             show_share(share));
  one.evidence.set("gpu", idlest->info.index);
  one.evidence.set("share", share);
  split_by_cause(run, share, one);
  if (is_unsure)
    one.message += " The driver does not show whose work it ran, so some may be another job's.";
  found.push_back(std::move(one));
}

}  // namespace rv::findings
