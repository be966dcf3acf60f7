#include "analysis/findings/case.hpp"

#include <algorithm>
#include <cctype>

#include "analysis/findings/stack_patterns.hpp"

namespace rv::findings {
namespace {

StackTime time_of(const ThreadState& state, Profile::Weight weight) {
  const auto if_in = [&](RunState run_state) {
    return state.run_state == run_state ? weight.time : 0;
  };
  return {weight.time, weight.samples, if_in(RunState::Running), if_in(RunState::WaitingForCpu),
          if_in(RunState::WaitingForDisk)};
}

}  // namespace

Case::Case(const FoldedRecording& part, const Figures& host_figures,
           const std::vector<GpuSummary>& host_gpus)
    : recording(part.recording),
      outline(part.outline),
      rollup(part.fold.total()),
      history(part.fold.history()),
      events(part.fold.events()),
      figures(host_figures),
      gpus(host_gpus),
      begin(std::max(recording.window.begin, outline.header.began)),
      end(std::min(recording.window.end, outline.last_time)) {
  const auto roles = find_roles(rollup);
  for (const auto& [id, one] : rollup.subjects) {
    const auto* info = one.subject.as<ProcessInfo>();
    if (info == nullptr) continue;
    const auto role = roles.find(id);
    processes_.emplace(
        id, Process{one, *info, role == roles.end() ? std::nullopt : std::optional(role->second)});
  }
  for (const auto& [id, rank] : find_ranks(rollup)) processes_.at(id).rank = rank;
  gather_stacks();
  close();
}

void Case::gather_stacks() {
  const auto gather = [&](const Profile& profile, StackTimes Process::* main,
                          StackTimes Process::* all) {
    for (const auto& [state, weight] : profile.entries()) {
      const SubjectRollup* found = rollup.find(state.thread);
      const ThreadInfo* thread = found == nullptr ? nullptr : found->subject.as<ThreadInfo>();
      const auto owner = thread == nullptr ? processes_.end() : processes_.find(thread->process);
      if (owner == processes_.end()) continue;
      const StackId stack = take(profile.table(), state.stack);
      if (thread->tid == owner->second.info.pid)
        (owner->second.*main)[stack] += time_of(state, weight);
      if (all != nullptr) (owner->second.*all)[stack] += time_of(state, weight);
    }
  };
  gather(rollup.profile, &Process::main_thread, &Process::all_threads);
  gather(history.idleness().profile(), &Process::while_gpu_idle, nullptr);

  const Activity& activity = history.activity();
  const auto copy = [&](StackId stack) { return copied_[stack] = take(activity.table(), stack); };
  for (const auto& [id, stack] : activity.last_stacks()) {
    if (const auto owner = processes_.find(id); owner != processes_.end())
      owner->second.last_stack = copy(stack);
  }
  for (const Stall& stall : history.stalls()) {
    for (const auto& [id, state] : stall.main_threads) copy(state.stack);
  }
}

double Case::share_of_run(Nanos time) const {
  return std::min(static_cast<double>(time) / std::max<Nanos>(end - begin, 1), 1.0);
}

bool Case::has_job_ended() const {
  return outline.ending && outline.ending->ends_job() && outline.ending->time <= end;
}

bool Case::has_job_failed() const {
  return has_job_ended() && outline.ending->exit.has_failed();
}

bool Case::is_recent(Nanos time) const {
  return end - time <= std::max(2 * kSecond, (end - begin) / 10);
}

std::optional<std::int64_t> Case::last_step() const {
  const SubjectRollup* job = rollup.find(kJobSubject);
  if (job == nullptr) return std::nullopt;
  if (const Statistics* numbers = job->find(Metric::StepNumber)) return numbers->last;
  const Statistics* steps = job->find(Metric::Steps);
  return steps != nullptr && steps->last > 0 ? std::optional(steps->last) : std::nullopt;
}

std::optional<std::string> Case::variable(const std::string& name) const {
  const auto found = outline.header.environment.find(name);
  return found == outline.header.environment.end() ? std::nullopt : std::optional(found->second);
}

const Process* Case::process(SubjectId id) const {
  const auto found = processes_.find(id);
  return found == processes_.end() ? nullptr : &found->second;
}

const Process* Case::root() const {
  const auto found =
      std::ranges::find_if(processes_, [](const auto& one) { return one.second.info.is_root; });
  return found == processes_.end() ? nullptr : &found->second;
}

std::vector<const Process*> Case::leaders() const {
  std::vector<const Process*> trainers;
  std::pair<std::tuple<bool, bool, double>, const Process*> best{{}, nullptr};
  for (const auto& [id, one] : processes_) {
    if (one.role == Role::Trainer) trainers.push_back(&one);
    const bool is_worker =
        one.last_stack != kEmptyStack && code().inherited(one.last_stack) != kEmptyStack;
    const std::tuple rank{!one.main_thread.empty(), !is_worker,
                          one.figures.growth(Metric::CpuTime).value_or(0)};
    if (best.second == nullptr || rank > best.first) best = {rank, &one};
  }
  if (trainers.empty() && best.second != nullptr) return {best.second};
  return trainers;
}

std::vector<const Process*> Case::children_of(const Process& parent) const {
  std::vector<const Process*> children;
  for (const auto& [id, one] : processes_) {
    if (one.info.parent == parent.id()) children.push_back(&one);
  }
  return children;
}

std::vector<Place> Case::places(
    const StackTimes& stacks, const std::function<Nanos(StackId, const StackTime&)>& weigh) const {
  struct Tally {
    Nanos time = 0;
    std::map<int, Nanos> lines;
    std::map<int, std::pair<Nanos, StackId>> commonest;
  };
  std::map<FunctionId, Tally> tallies;
  for (const auto& [stack, spent] : stacks) {
    const Nanos time = weigh(stack, spent);
    if (time <= 0) continue;
    const Frame& frame = table().frame(code().responsible(stack));
    Tally& tally = tallies[frame.function];
    tally.time += time;
    tally.lines[frame.line] += time;
    tally.commonest[frame.line] = std::max(tally.commonest[frame.line], {time, stack});
  }
  std::vector<Place> found;
  for (auto& [function, tally] : tallies) {
    const int line =
        std::ranges::max_element(tally.lines, {}, [](auto one) { return one.second; })->first;
    found.push_back({tally.commonest[line].second, tally.time});
  }
  std::ranges::stable_sort(found, std::greater(), &Place::time);
  return found;
}

std::optional<Place> Case::busiest_place(const StackTimes& stacks) const {
  const auto found = places(stacks, [&](StackId stack, const StackTime& spent) {
    return is_importing(table(), stack) ? 0 : spent.on_cpu;
  });
  return found.empty() ? std::nullopt : std::optional(found.front());
}

Finding Case::finding(const char* id, Severity severity, Nanos from, Nanos to) const {
  Finding one{.id = id,
              .severity = severity,
              .start_seconds = recording.elapsed(std::clamp(from, begin, end)),
              .end_seconds = recording.elapsed(std::clamp(to, begin, end))};
  one.evidence.set("host", recording.host);
  return one;
}

std::string show(const Process& process) {
  const auto rank = process.rank;
  if (process.role == Role::LoaderWorker) {
    return format("a loader worker{} (pid {})", rank ? format(" of rank {}", *rank) : "",
                  process.info.pid);
  }
  if (rank && process.role == Role::Trainer)
    return format("rank {} (pid {})", *rank, process.info.pid);
  if (rank) return format("`{}` (pid {}) of rank {}", process.info.name, process.info.pid, *rank);
  return format("`{}` (pid {})", process.info.name, process.info.pid);
}

std::string show_share(double share) {
  return format("{:.0f}%", 100 * share);
}

std::string capitalized(std::string text) {
  if (!text.empty())
    text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
  return text;
}

void identify(Evidence& evidence, const Process& process) {
  evidence.set("pid", process.info.pid);
  evidence.set("process", process.info.name);
  evidence.set("rank", process.rank);
}

StackTime total_of(const StackTimes& stacks) {
  StackTime total;
  for (const auto& [stack, spent] : stacks) total += spent;
  return total;
}

void add_to(StackTimes& sum, const StackTimes& more) {
  for (const auto& [stack, spent] : more) sum[stack] += spent;
}

}  // namespace rv::findings
