#include <algorithm>
#include <cmath>

#include "analysis/findings/rules.hpp"
#include "analysis/findings/stack_patterns.hpp"

namespace rv::findings {
namespace {

constexpr Nanos kShortestWait = 1500 * kMillisecond;
constexpr double kNotableWaitShare = 0.2;
constexpr double kWarningShare = 0.3;
// With no GPU, loading in the trainer takes turns with training on the same CPUs anyway.
constexpr double kWarningShareOnCpuAlone = 0.5;
constexpr double kBusyGpuPercent = 85;

// The trainers' main threads, without their imports.
struct Consumer {
  StackTimes waits;
  Nanos total = 0;
  Nanos waiting = 0;
  Nanos loading_itself = 0;
  Nanos for_results = 0;
  Nanos own_work = 0;
};

Consumer consumer_of(const Case& run, const std::vector<const Process*>& trainers) {
  Consumer consumer;
  for (const Process* trainer : trainers) {
    for (const auto& [stack, spent] : trainer->main_thread) {
      if (is_importing(run.table(), stack) || !runs_the_program(run.table(), stack)) continue;
      consumer.total += spent.time;
      const DataWait wait = data_wait_in(run.table(), stack);
      if (wait == DataWait::None) {
        if (run.code().innermost(stack) != kEmptyStack) consumer.own_work += spent.time;
        continue;
      }
      consumer.waits[stack] += spent;
      consumer.waiting += spent.time;
      if (wait == DataWait::LoadingItself) consumer.loading_itself += spent.time;
      if (wait == DataWait::Results) consumer.for_results += spent.time;
    }
  }
  return consumer;
}

// The loading itself, wherever it runs.
struct Producers {
  StackTimes work;
  int count = 0;  // The most that one trainer had at once.
  Nanos on_storage = 0;
};

void add_work(const Case& run, const StackTimes& stacks, Producers& producers) {
  for (const auto& [stack, spent] : stacks) {
    if (awaits_work(run.table(), stack) || is_importing(run.table(), stack)) continue;
    producers.work[stack] += spent;
    producers.on_storage += is_on_network(run.table(), stack)
                                ? spent.time - spent.on_cpu - spent.cpu_wait
                                : spent.disk_wait;
  }
}

void gather_workers(const Case& run, const Process& parent, std::vector<const Process*>& workers) {
  for (const Process* child : run.children_of(parent)) {
    const auto does_users_work = [&](const auto& one) {
      return run.code().innermost(one.first) != kEmptyStack && !awaits_work(run.table(), one.first);
    };
    if (child->role == Role::LoaderWorker ||
        std::ranges::any_of(child->main_thread, does_users_work)) {
      workers.push_back(child);
    } else if (child->id() > parent.id() && !child->main_thread.empty()) {
      // A fork server stands between a program and its workers.
      gather_workers(run, *child, workers);
    }
  }
}

Producers workers_of(const Case& run, const std::vector<const Process*>& trainers) {
  Producers producers;
  for (const Process* trainer : trainers) {
    std::vector<const Process*> workers;
    gather_workers(run, *trainer, workers);
    // Those of another loader, such as validation's, are idle meanwhile.
    const auto busy_share = [&](const Process* worker) {
      Producers own;
      add_work(run, worker->main_thread, own);
      return static_cast<double>(total_of(own.work).time) /
             std::max(total_of(worker->main_thread).time, kSecond);
    };
    const double busiest =
        workers.empty() ? 0 : busy_share(std::ranges::max(workers, {}, busy_share));
    std::erase_if(workers, [&](const Process* worker) { return busy_share(worker) < busiest / 4; });
    std::vector<std::pair<Nanos, int>> changes;
    for (const Process* worker : workers) {
      add_work(run, worker->main_thread, producers);
      changes.emplace_back(worker->began(), 1);
      changes.emplace_back(worker->ended().value_or(kForever), -1);
    }
    std::ranges::sort(changes);
    int alive = 0;
    for (const auto& [time, change] : changes)
      producers.count = std::max(producers.count, alive += change);
  }
  return producers;
}

bool are_gpus_busy(const Case& run) {
  return !run.gpus.empty() && std::ranges::all_of(run.gpus, [](const GpuSummary& gpu) {
    return gpu.info.ownership != Ownership::Shared &&
           gpu.figures.stat(Metric::GpuUtilizationPercent, &Stats::p50) >= kBusyGpuPercent;
  });
}

void explain(const Case& run, const Consumer& consumer, const Producers& producers,
             std::size_t trainers, Finding& one) {
  const StackTime work = total_of(producers.work);
  const auto places =
      run.places(producers.work, [](StackId, const StackTime& spent) { return spent.time; });
  const std::string hot = places.empty() ? "the loading" : run.show(places.front().stack);
  const std::string workers =
      producers.count == 1 ? "Its one worker" : format("Its {} workers", producers.count);
  if (!places.empty()) {
    one.message += format(" {} spent {} of the {}time in {}.",
                          producers.count == 0 ? "It has no workers, and" : workers,
                          show_share(static_cast<double>(places.front().time) / work.time),
                          producers.count == 0 ? "loading " : "", hot);
    run.locate(one.evidence, places.front().stack);
  }
  const double cores =
      run.figures.stat(Metric::CpuLimitCores, &Stats::final).value_or(1) / trainers;
  const double cores_each =
      work.time > 0 ? static_cast<double>(work.on_cpu + work.cpu_wait) / work.time : 1;
  const double spare = cores - std::max(producers.count, 1) * cores_each;
  std::string cause = "too-few-workers";
  if (work.time > 0 && producers.on_storage >= 0.4 * work.time) {
    cause = "slow-storage";
    one.message += format(" Loading waited for storage or the network {} of the time.",
                          show_share(static_cast<double>(producers.on_storage) / work.time));
    one.advice =
        "Copy the data to a local disk or pack it into fewer, larger files. More workers would "
        "overlap the waits.";
  } else if (spare >= 0.75) {
    const double needed = std::max(producers.count, 1) * static_cast<double>(consumer.total) /
                          std::max<Nanos>(consumer.total - consumer.waiting, 1);
    const double most = std::min(cores / std::max(cores_each, 0.1), 32.0);
    const int suggested =
        std::max(producers.count + 1, static_cast<int>(std::min(std::ceil(needed), most)));
    one.advice =
        format("CPUs are to spare, so use more workers: try {}{}. Or make {} cheaper.", suggested,
               consumer.for_results > 0 ? "" : " (`num_workers` in PyTorch)", hot);
    one.evidence.set("suggested_workers", suggested);
    if (work.cpu_wait > 0.3 * work.time) {
      one.advice = format(
          "Loading waited for a CPU {} of the time, since other programs use this host too. Get "
          "CPUs of the job's own and try {} workers, or make {} cheaper.",
          show_share(static_cast<double>(work.cpu_wait) / work.time), suggested, hot);
    }
  } else {
    cause = "slow-workers";
    one.advice = format(
        "Every CPU is in use, so more workers will not help. Make {} cheaper, do it once "
        "beforehand, or ask for more CPUs.",
        hot);
  }
  one.evidence.set("cause", cause);
  one.evidence.set("workers", producers.count);
}

}  // namespace

void find_input_bound(const Case& run, Findings& found) {
  const std::vector<const Process*> trainers = run.leaders();
  const Consumer consumer = consumer_of(run, trainers);
  if (trainers.empty() || consumer.waiting < kShortestWait * std::ssize(trainers) ||
      are_gpus_busy(run))
    return;
  const double share = static_cast<double>(consumer.waiting) / consumer.total;
  const double stalled = run.history.stalls().empty()
                             ? 0
                             : run.history.stalls().back().end - run.history.stalls().back().begin;
  if (share < kNotableWaitShare || stalled * trainers.size() > consumer.waiting / 2.0) return;

  Producers producers = workers_of(run, trainers);
  const bool loads_itself = 2 * consumer.loading_itself > consumer.waiting;
  // A program that only hands out tasks and gathers their results is meant to wait.
  if (2 * consumer.for_results > consumer.waiting &&
      (producers.count == 0 || consumer.own_work < 0.02 * consumer.total))
    return;
  if (loads_itself) {
    producers = {};
    add_work(run, consumer.waits, producers);
  }

  const double warning_share =
      loads_itself && run.gpus.empty() ? kWarningShareOnCpuAlone : kWarningShare;
  Finding one =
      run.finding("input-bound", share >= warning_share ? Severity::Warning : Severity::Info,
                  trainers.front()->began(), run.end);
  const Place wait =
      run.places(consumer.waits, [](StackId, const StackTime& spent) { return spent.time; })
          .front();
  one.message = loads_itself
                    ? format("The job spent {} of its time loading data.", show_share(share))
                    : format("The job spent {} of its time waiting for data, in {}.",
                             show_share(share), run.show(wait.stack));
  if (trainers.size() == 1) identify(one.evidence, *trainers.front());
  one.evidence.set("share", run.share_of_run(consumer.waiting / std::ssize(trainers)));
  one.evidence.set("share_of_training", share);
  explain(run, consumer, producers, trainers.size(), one);
  if (producers.work.empty()) run.locate(one.evidence, wait.stack);
  found.push_back(std::move(one));
}

}  // namespace rv::findings
