#include "analysis/compare/batches.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/compare/batch_fold.hpp"

namespace rv {
namespace {

using enum Metric;

BatchMean gauge_in(const SubjectRollup* subject, Metric metric) {
  const Statistics* statistics = subject == nullptr ? nullptr : subject->find(metric);
  if (statistics == nullptr) return {};
  return {*subject->mean(metric), to_seconds(statistics->weight)};
}

BatchMean peak_in(const SubjectRollup* subject, Metric metric) {
  const auto peak = subject == nullptr ? std::nullopt : subject->max(metric);
  return peak ? BatchMean{*peak, 1} : BatchMean{};
}

BatchMean rate_in(const SubjectRollup* subject, Metric counter) {
  const Statistics* statistics = subject == nullptr ? nullptr : subject->find(counter);
  if (statistics == nullptr || statistics->last_time <= statistics->first_time) return {};
  const double seconds = to_seconds(statistics->last_time - statistics->first_time);
  return {*subject->growth(counter) / seconds, seconds};
}

void sum_into(BatchMean& all, BatchMean part) {
  all = {all.value + part.value, std::max(all.weight, part.weight)};
}

void average_into(BatchMean& all, BatchMean part) {
  all = {mean_of(std::array{all, part}), all.weight + part.weight};
}

// What the tasks on one host had of its CPUs.
class CpuShare {
 public:
  void add(const Rollup& batch) {
    const SubjectRollup* job = batch.find(kJobSubject);
    const SubjectRollup* host = batch.find(kHostSubject);
    const BatchMean used = rate_in(job, CpuTime);
    if (used.weight == 0) return;
    sum_into(used_, used);
    const double wanted = used.value + gauge_in(job, CpuWaitCores).value;
    wanted_ += std::min(wanted, job->last(CpuLimitCores).value_or(wanted));
    if (const BatchMean busy = gauge_in(host, HostCpuPercent); busy.weight > 0)
      busy_cores_ = busy.value / 100 * host->last(HostCpus).value_or(1);
  }

  // Threads also wait behind the job's own, so only the wait that an idle host would spare counts.
  BatchMean lost_to_others() const {
    const double lost =
        std::max(std::min(wanted_, busy_cores_.value_or(wanted_)) - used_.value, 0.0);
    return {lost / std::max(used_.value + lost, 1.0), used_.weight};
  }

 private:
  BatchMean used_;
  double wanted_ = 0;
  std::optional<double> busy_cores_;
};

// The first batch with steps is left out, as they began somewhere within it.
BatchMeans step_times_from(const BatchMeans& rates) {
  BatchMeans times;
  std::optional<double> seconds;
  for (const auto& [rate, length] : rates) {
    if (seconds) *seconds += length;
    if (rate <= 0) continue;
    if (seconds) times.push_back({*seconds / (rate * length), rate * length});
    seconds = 0;
  }
  return times;
}

class BatchReader {
 public:
  BatchReader(const Summary& summary, std::size_t count)
      : summary_(summary), sampled_(count), step_rates_(count) {
    for (BatchMeans* series :
         {&all_.step_seconds, &all_.cpu_cores, &all_.cpu_wait_cores, &all_.share_lost_to_others,
          &all_.peak_memory, &all_.gpu_utilization, &all_.gpu_peak_memory, &all_.gpu_power}) {
      series->resize(count);
    }
    for (const PhaseSummary& phase : summary.phases) all_.phases[phase.name].resize(count);
  }

  void add(const Recording& recording, std::size_t number, const Rollup& batch) {
    const SubjectRollup* job = batch.find(kJobSubject);
    const BatchMean cores = rate_in(job, CpuTime);
    sum_into(all_.cpu_cores[number], cores.weight > 0 ? cores : gauge_in(job, CpuCores));
    sum_into(all_.cpu_wait_cores[number], gauge_in(job, CpuWaitCores));
    cpu_shares_[{number, summary_.tasks[recording.index].machine}].add(batch);
    sum_into(all_.peak_memory[number], peak_in(job, MemoryBytes));
    add_gpus(recording.index, number, batch);
    add_marks(number, batch);
    add_stacks(recording.host, number, batch);
    sampled_[number] = std::max(sampled_[number], to_seconds(batch.profile.rounds().time));
  }

  Batches finish() {
    for (const auto& [place, share] : cpu_shares_)
      average_into(all_.share_lost_to_others[place.first], share.lost_to_others());
    // Steps' times are stored a second's worth at a time, which is too coarse for a short run.
    if (!noise_of_mean(all_.step_seconds)) all_.step_seconds = step_times_from(step_rates_);
    const UserCode code(profile_.table);
    std::map<FunctionId, std::map<int, Nanos>> lines;
    std::map<FunctionId, std::vector<double>> seconds;
    for (const auto& [kind, threads] : kinds_) {
      const auto& [thread, stacks] = threads;
      for (const auto& [stack, spent] : stacks) {
        const Nanos time = sleep_counts(thread, stack, code) ? spent.time : spent.awake();
        if (time == 0) continue;
        const Frame& frame = profile_.table.frame(code.responsible(stack));
        lines[frame.function][frame.line] += time;
        seconds.try_emplace(frame.function, sampled_.size()).first->second[std::get<0>(kind)] +=
            to_seconds(time);
      }
    }
    for (const auto& [id, parts] : seconds) add_function(id, lines[id], parts);
    return std::move(all_);
  }

 private:
  // Threads of a kind are taken together, or a thousand ranks' would fill the memory.
  void add_stacks(const std::string& host, std::size_t number, const Rollup& batch) {
    profile_.add(host, batch, {});
    for (const auto& [thread, stacks] : std::exchange(profile_.threads, {})) {
      ThreadProfile& alike =
          kinds_.try_emplace({number, thread.role, thread.is_main()}, thread).first->second;
      for (const auto& [stack, spent] : stacks) alike.stacks[stack] += spent;
    }
  }

  void add_gpus(std::size_t recording, std::size_t number, const Rollup& batch) {
    for (const GpuSummary& gpu : summary_.gpus) {
      if (gpu.recording != recording) continue;
      const SubjectRollup* subject = batch.find(gpu.subject);
      average_into(all_.gpu_utilization[number], gauge_in(subject, utilization_metric(gpu)));
      const BatchMean peak = peak_in(subject, memory_metric(gpu));
      if (peak.weight > 0 && peak.value >= all_.gpu_peak_memory[number].value)
        all_.gpu_peak_memory[number] = peak;
      if (gpu.info.ownership != Ownership::Shared)
        sum_into(all_.gpu_power[number], gauge_in(subject, GpuPower));
    }
  }

  void add_marks(std::size_t number, const Rollup& batch) {
    const double seconds = rate_in(batch.find(kJobSubject), CpuTime).weight;
    average_into(step_rates_[number], rate_in(batch.find(kJobSubject), Steps));
    for (auto& [name, means] : all_.phases) sum_into(means[number], {0, seconds});
    for (const auto& [id, subject] : batch.subjects) {
      average_into(all_.step_seconds[number], gauge_in(&subject, StepTime));
      const auto* phase = subject.subject.as<PhaseInfo>();
      if (phase == nullptr || seconds == 0 || !all_.phases.contains(phase->name)) continue;
      all_.phases[phase->name][number].value += subject.growth(PhaseTime).value_or(0) / seconds;
    }
  }

  void add_function(FunctionId id, const std::map<int, Nanos>& lines,
                    const std::vector<double>& parts) {
    Batches::FunctionTime time{profile_.table.function(id)};
    time.line = std::ranges::max_element(lines, {}, [](auto line) { return line.second; })->first;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      time.seconds += parts[i];
      time.threads.push_back({sampled_[i] > 0 ? parts[i] / sampled_[i] : 0, sampled_[i]});
    }
    all_.functions.push_back(std::move(time));
  }

  const Summary& summary_;
  Batches all_;
  RunProfile profile_;
  // By batch, then by all that decides whether a thread's sleep counts.
  std::map<std::tuple<std::size_t, std::optional<Role>, bool>, ThreadProfile> kinds_;
  std::map<std::pair<std::size_t, std::string>, CpuShare> cpu_shares_;  // By batch and machine.
  std::vector<double> sampled_;  // The seconds that each batch's stacks stand for.
  BatchMeans step_rates_;
};

}  // namespace

Metric utilization_metric(const GpuSummary& gpu) {
  return gpu.info.ownership == Ownership::Shared ? GpuJobUtilizationPercent : GpuUtilizationPercent;
}

Metric memory_metric(const GpuSummary& gpu) {
  const bool has_own = gpu.figures.gauge(GpuJobMemoryBytes) != nullptr;
  return has_own || gpu.info.ownership == Ownership::Shared ? GpuJobMemoryBytes
                                                            : GpuMemoryUsedBytes;
}

Batches read_batches(const Run& run, const Summary& summary) {
  const Nanos duration =
      std::max<Nanos>(std::llround(summary.duration_seconds * kSecond), kSecond / 1000);
  const Nanos interval = read_header(run.recordings.front().path).value_or(RunHeader{}).interval;
  const bool is_large =
      is_too_much_to_replay(run, summary.duration_seconds, summary.attempt.duration_seconds);
  const Nanos shortest = is_large ? 60 * kSecond : std::max(interval, 100 * kMillisecond) * 3 / 2;
  const auto count = std::clamp<std::size_t>(duration / shortest, 1, kMostBatches);
  BatchReader reader(summary, count);
  for (Recording recording : run.recordings) {
    const Nanos begin = std::max(recording.window.begin, recording.origin);
    // A live run has grown since it was summarised.
    if (summary.attempt.status == RunStatus::Running) recording.window.end = begin + duration;
    BatchFold fold(
        begin, duration / static_cast<Nanos>(count), count, !is_large,
        [&](std::size_t number, const Rollup& batch) { reader.add(recording, number, batch); });
    read_recording(recording, fold);
    fold.finish();
  }
  return reader.finish();
}

}  // namespace rv
