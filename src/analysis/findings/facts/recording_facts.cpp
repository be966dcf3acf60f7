#include "analysis/findings/facts/recording_facts.hpp"

#include <algorithm>

#include "analysis/findings/facts/trainer_time.hpp"

namespace rv::findings {

StackTime total_of(const StackTimes& stacks) {
  StackTime total;
  for (const auto& [stack, spent] : stacks) total += spent;
  return total;
}

void add_to(StackTimes& sum, const StackTimes& more) {
  for (const auto& [stack, spent] : more) sum[stack] += spent;
}

double ProcessFacts::last_memory_bytes() const {
  return figures.last(Metric::MemoryBytes).value_or(figures.last(Metric::PeakRssBytes).value_or(0));
}

RecordingFacts::RecordingFacts(const RecordingData& data) : RecordingData(data) {
  for (const auto& [id, found] : find_roles(rollup))
    processes_.emplace(id, ProcessFacts{found, *rollup.find(id), *rollup.info_of<ProcessInfo>(id)});
  copy_stacks();
  find_user_code();
  learn_program();
  for (const ProcessFacts* process : main_processes()) trainers_.emplace_back(*this, *process);
}

RecordingFacts::~RecordingFacts() = default;

void RecordingFacts::learn_program() {
  const auto was_used = [](const GpuSummary& gpu) {
    return !gpu.processes.empty() ||
           (gpu.info.ownership != Ownership::Shared &&
            gpu.figures.stat(Metric::GpuUtilizationPercent, &Stats::max) >= kGpuStartedPercent);
  };
  ProgramTraits traits{.has_gpu = std::ranges::any_of(gpus, was_used),
                       .trains = figures.total(Metric::Steps) > 0};
  StackTimes stacks;
  for (const ProcessFacts* trainer : main_processes()) {
    add_to(stacks, trainer->main_thread);
    traits.has_ranks |= trainer->rank.has_value();
  }
  classifier_.emplace(table(), code(), std::move(traits));
  classifier_->learn(stacks);
  find_start_up();
}

// A line is part of starting up if it ran before training began, and never after.
void RecordingFacts::find_start_up() {
  std::map<std::pair<FunctionId, int>, std::pair<StackId, Nanos>> early;  // With the time it had.
  std::vector<bool> is_later(table().stack_count() + 1);
  const auto line_of = [&](StackId at) {
    return std::pair{table().frame(at).function, table().frame(at).line};
  };
  const ProcessList trainers = main_processes();
  Nanos before_training = 0;
  for (const ProcessFacts* trainer : trainers) {
    const auto loop = TrainerTime::training_span(*this, *trainer);
    if (!loop) continue;
    before_training += loop->begin - begin;
    for (const Moment& moment : trainer->moments) {
      for (StackId at = moment.stack; at != kEmptyStack; at = table().frame(at).caller) {
        if (moment.end > loop->begin) {
          if (is_later[at]) break;
          is_later[at] = true;
        } else if (code().innermost(at) == at) {
          early.try_emplace(line_of(at), at, 0);
        }
      }
    }
  }
  for (StackId at = 1; at < is_later.size(); ++at) {
    if (is_later[at]) early.erase(line_of(at));
  }
  if (early.empty()) return;
  // In a long run, a line may have come up again in chunks that were not replayed.
  for (const ProcessFacts* trainer : trainers) {
    for (const auto& [stack, spent] : trainer->main_thread) {
      for (StackId at = stack; at != kEmptyStack; at = table().frame(at).caller) {
        if (const auto found = early.find(line_of(at)); found != early.end())
          found->second.second += spent.time;
      }
    }
  }
  ProgramTraits::Places lines;
  for (const auto& [line, one] : early) {
    if (one.second <= before_training) lines.insert(classifier_->line_at(one.first));
  }
  classifier_->set_start_up_lines(std::move(lines));
}

void RecordingFacts::copy_stacks() {
  for (const auto& [state, weight] : rollup.profile.entries()) {
    const auto* thread = rollup.info_of<ThreadInfo>(state.thread);
    const auto owner = thread == nullptr ? processes_.end() : processes_.find(thread->process);
    if (owner == processes_.end()) continue;
    const StackId stack = copy_stack(rollup.profile.table(), state.stack);
    if (thread->tid == owner->second.info.pid)
      owner->second.main_thread[stack] += time_of(state, weight);
    owner->second.all_threads[stack] += time_of(state, weight);
  }
  history.log().for_each_chunk([&](const MainThreadLog::Chunk& chunk, double weight) {
    for (const MainThreadLog::Stay& stay : chunk.stays) {
      const auto owner = processes_.find(stay.process);
      if (owner == processes_.end()) continue;
      owner->second.moments.push_back({{copy_stack(history.log().table(), stay.stack)},
                                       stay.begin,
                                       stay.end,
                                       weight,
                                       stay.steps,
                                       stay.rounds,
                                       stay.state});
    }
  });

  const ProgressTracker& progress = history.progress();
  for (const auto& [id, stack] : progress.last_stacks()) {
    if (const auto owner = processes_.find(id); owner != processes_.end())
      owner->second.last_stack = copy_stack(progress.table(), stack);
  }
  for (auto& [id, process] : processes_) {
    const auto left = progress.left_program().find(id);
    process.program_end = std::min(process.ended().value_or(end),
                                   left == progress.left_program().end() ? kForever : left->second);
  }
  for (const Stall& stall : history.stalls()) {
    for (const auto& [id, process] : stall.processes) {
      for (const ThreadSnapshot& thread : process.threads)
        stall_stacks_[thread.state.stack] = copy_stack(progress.table(), thread.state.stack);
    }
  }
}

double RecordingFacts::share_of_run(Nanos time) const {
  return std::min(static_cast<double>(time) / std::max<Nanos>(end - begin, 1), 1.0);
}

bool RecordingFacts::is_recent(Nanos time) const {
  return end - time <= kRecentTime || end - time <= kRecentShare * (end - begin);
}

bool RecordingFacts::has_job_ended() const {
  return outline.ending && outline.ending->ends_job() && outline.ending->time <= end;
}

bool RecordingFacts::has_job_failed() const {
  return has_job_ended() && outline.ending->exit.has_failed();
}

std::optional<std::int64_t> RecordingFacts::last_step() const {
  const SubjectRollup* job = rollup.find(kJobSubject);
  if (job == nullptr) return std::nullopt;
  if (const Statistics* numbers = job->find(Metric::StepNumber)) return numbers->last;
  // A count of backward passes is not a number that the job would know.
  StepsSummary counted;
  add_steps(rollup, counted);
  if (counted.are_passes()) return std::nullopt;
  const Statistics* steps = job->find(Metric::Steps);
  return steps != nullptr && steps->last > 0 ? std::optional(steps->last) : std::nullopt;
}

const ProcessFacts* RecordingFacts::process(SubjectId id) const {
  const auto found = processes_.find(id);
  return found == processes_.end() ? nullptr : &found->second;
}

const ProcessFacts* RecordingFacts::root() const {
  const auto found =
      std::ranges::find_if(processes_, [](const auto& one) { return one.second.info.is_root; });
  return found == processes_.end() ? nullptr : &found->second;
}

const ProcessFacts* RecordingFacts::largest_living() const {
  const ProcessFacts* largest = nullptr;
  for (const auto& [id, one] : processes_) {
    if (one.ended()) continue;
    if (largest == nullptr || one.last_memory_bytes() > largest->last_memory_bytes())
      largest = &one;
  }
  return largest;
}

ProcessList RecordingFacts::main_processes() const {
  ProcessList trainers;
  const std::set<SubjectId> training = processes_at_training(rollup);
  std::pair<std::tuple<bool, bool, bool, double>, const ProcessFacts*> best{{}, nullptr};
  for (const auto& [id, one] : processes_) {
    if (one.role == Role::Trainer) trainers.push_back(&one);
    const bool is_worker = code().inherited(one.last_stack) != kEmptyStack;
    const std::tuple score{!one.main_thread.empty(), training.contains(id), !is_worker,
                           one.figures.growth(Metric::CpuTime).value_or(0)};
    if (best.second == nullptr || score > best.first) best = {score, &one};
  }
  if (trainers.empty() && best.second != nullptr) return {best.second};
  return trainers;
}

bool RecordingFacts::is_worker(const ProcessFacts& child) const {
  const ProcessFacts* parent = process(child.info.parent);
  return child.role || code().inherited(child.last_stack) != kEmptyStack ||
         (parent != nullptr && parent->info.command == child.info.command) ||
         std::ranges::count(child.info.command, "--multiprocessing-fork") != 0;
}

ProcessList RecordingFacts::children_of(const ProcessFacts& parent) const {
  ProcessList children;
  for (const auto& [id, one] : processes_) {
    if (one.info.parent == parent.id()) children.push_back(&one);
  }
  return children;
}

const GpuSummary* RecordingFacts::gpu_of(const ProcessFacts& process) const {
  std::pair<std::optional<double>, const GpuSummary*> most;
  for (const GpuSummary& gpu : gpus) {
    for (const GpuSummary::Process& holder : gpu.processes) {
      const auto held = holder.figures.stat(Metric::GpuJobMemoryBytes, &Stats::max);
      if (holder.pid == process.info.pid && held >= most.first) most = {held, &gpu};
    }
  }
  return most.second;
}

bool RecordingFacts::are_gpus_busy() const {
  const auto& idleness = history.idleness().gpus();
  return !gpus.empty() && std::ranges::all_of(gpus, [&](const GpuSummary& gpu) {
    const auto found = idleness.find(gpu.subject);
    return found != idleness.end() && found->second.at_work > 0 &&
           100.0 * found->second.idle / found->second.at_work <= 100 - kBusyGpuPercent;
  });
}

StackId RecordingFacts::stack_during(const Stall& stall, const ProcessFacts& process) const {
  const auto found = stall.processes.find(process.id());
  return found == stall.processes.end() ? kEmptyStack : stack_of(found->second.main());
}

std::vector<Hotspot> RecordingFacts::hotspots(const StackTimes& stacks, const Weigh& weigh) const {
  struct Line {
    Nanos time = 0;
    std::pair<Nanos, StackId> commonest;
  };
  std::map<FunctionId, std::map<int, Line>> functions;
  for (const auto& [stack, spent] : stacks) {
    const Nanos time = weigh ? weigh(stack, spent) : spent.time;
    if (time <= 0) continue;
    const Frame& frame = table().frame(code().responsible(stack));
    Line& line = functions[frame.function][frame.line];
    line.time += time;
    line.commonest = std::max(line.commonest, {time, stack});
  }
  std::vector<Hotspot> found;
  for (const auto& [function, lines] : functions) {
    const auto hottest =
        std::ranges::max_element(lines, {}, [](const auto& one) { return one.second.time; });
    found.push_back({hottest->second.commonest.second});
    for (const auto& [number, line] : lines) found.back().time += line.time;
  }
  std::ranges::stable_sort(found, std::greater(), &Hotspot::time);
  return found;
}

std::optional<CodeLocation> RecordingFacts::busiest_code(const StackTimes& stacks) const {
  const auto found = hotspots(stacks, [&](StackId stack, const StackTime& spent) {
    return is_in(stack, Activity::Importing) ? 0 : spent.on_cpu;
  });
  return found.empty() ? std::nullopt : locate(found.front().stack);
}

Diagnosis RecordingFacts::diagnosis(Severity severity, Nanos from, Nanos to) const {
  return {.severity = severity,
          .host = recording.host,
          .start_seconds = recording.elapsed(std::clamp(from, begin, end)),
          .end_seconds = recording.elapsed(std::clamp(to, begin, end)),
          .active = is_recent(to)};
}

void RecordingFacts::set_last_seen(Diagnosis& found, const ProcessFacts* process) const {
  if (process == nullptr) return;
  found.process = process->name();
  found.code = locate(process->last_stack);
  found.last_step = last_step();
}

}  // namespace rv::findings
