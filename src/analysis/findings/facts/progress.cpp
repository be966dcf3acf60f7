#include "analysis/findings/facts/progress.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "analysis/findings/thresholds.hpp"
#include "analysis/stacks/library_functions.hpp"

namespace rv::findings {
namespace {

using enum Metric;

// `growth` gives how much one of the job's counters grew.
bool counts_progress(const auto& growth) {
  return growth(Steps) > 0 || growth(ReadBytes) > 0 || growth(WrittenBytes) > 0 ||
         growth(SyscallReadBytes) + growth(SyscallWrittenBytes) > growth(LauncherSyscallBytes);
}

}  // namespace

void ProgressTracker::describe(const Subject& subject) {
  if (subject.ended) {
    processes_.erase(subject.id);
    threads_.erase(subject.id);
    waiting_since_.erase(subject.id);
    if (subject.scope() == Scope::Process)
      last_progress_ = std::max(last_progress_, *subject.ended);
  } else if (const auto* process = subject.as<ProcessInfo>()) {
    processes_[subject.id].pid = process->pid;
    processes_[subject.id].parent = process->parent;
    processes_[subject.id].is_root = process->is_root;
    if (!process->rank) return;
    processes_[subject.id].rank_source = process->rank_source;
    const auto parent = processes_.find(process->parent);
    if (parent != processes_.end() && process->rank_source != RankSource::Local)
      parent->second.is_launcher |= parent->second.rank_source < process->rank_source;
  } else if (const auto* info = subject.as<ThreadInfo>()) {
    const auto owner = processes_.find(info->process);
    Thread& thread = threads_[subject.id];
    thread.process = info->process;
    thread.is_main = owner != processes_.end() && owner->second.pid == info->tid;
    if (thread.is_main) owner->second.main_thread = subject.id;
  }
}

void ProgressTracker::sample(const Sample& sample) {
  if (sample.subject == kJobSubject) return sample_job(sample);
  const auto found = processes_.find(sample.subject);
  if (found == processes_.end()) return;
  Process& process = found->second;
  process.cpu_seconds = sample.readings.get(CpuTime).value_or(0);
  if (process.is_root) is_suspended_ = sample.readings.get(Stopped) > 0;
  process.awaits_input = sample.readings.get(AwaitsInput) > 0;
  process.awaits_events = sample.readings.get(AwaitsEvents) > 0;
  if (main_thread_of(process) == nullptr && sample.readings.get(CpuCores) > kBusyCores) {
    last_move_ = std::max(last_move_, sample.time);
  }
}

void ProgressTracker::sample_job(const Sample& sample) {
  const auto growth = [&](Metric metric) {
    return sample.readings.get(metric).value_or(0) - job_.get(metric).value_or(0);
  };
  if (job_.empty() || counts_progress(growth) ||
      growth(MinorFaults) > kBusyFaultRate * std::max(to_seconds(sample.span), 0.1)) {
    last_progress_ = std::max(last_progress_, sample.time);
  }
  job_ = sample.readings;
}

void ProgressTracker::stacks(const StackRound& round) {
  ++rounds_;
  const std::vector<SubjectId> were_awake = std::exchange(awake_, {});
  for (ThreadState state : round.changed) {
    const auto found = threads_.find(state.thread);
    if (found == threads_.end()) continue;
    Thread& thread = found->second;
    state.stack = copier_.copy(*round.table, state.stack, table_);
    if (thread.is_main && state.stack != thread.state.stack) note_wait(state, round.time);
    thread.state = state;
    if (state.stack == kEmptyStack) continue;
    if (thread.is_main) {
      StackId& last = last_stacks_[thread.process];
      if (last == kEmptyStack || is_in_program(state.stack) || !is_in_program(last))
        last = state.stack;
    }
    if (state.stack == thread.resting_stack) {
      thread.rests_asleep |= state.run_state == RunState::Sleeping;
    } else if (moves_on(thread)) {
      note_move(thread, round.time);
    } else {
      awake_.push_back(state.thread);
    }
  }
  for (const SubjectId id : were_awake) {
    const auto thread = threads_.find(id);
    if (thread == threads_.end() || thread->second.state.stack == thread->second.resting_stack)
      continue;
    thread->second.rests_asleep = false;
    if (moves_on(thread->second)) note_move(thread->second, round.time);
  }
}

void ProgressTracker::note_move(const Thread& thread, Nanos time) {
  const auto process = processes_.find(thread.process);
  if (process == processes_.end() || process->second.is_launcher) return;
  last_move_ = std::max(last_move_, time);
  if (thread.is_main) process->second.last_move = time;
}

std::set<SubjectId> ProgressTracker::busy_since(Nanos time) const {
  std::set<SubjectId> busy;
  for (const auto& [id, process] : processes_) {
    if (process.last_move > time) busy.insert(id);
  }
  return busy;
}

bool ProgressTracker::is_in_program(StackId stack) {
  for (StackId next = in_program_.size(); next <= stack; ++next) {
    const StackId caller = table_.frame(next).caller;
    in_program_.push_back(caller == kEmptyStack ? runs_the_program(table_, next)
                                                : in_program_[caller]);
  }
  return in_program_[stack];
}

void ProgressTracker::note_wait(const ThreadState& main, Nanos time) {
  const auto process = processes_.find(threads_.at(main.thread).process);
  if (process == processes_.end() || !process->second.rank_source) return;
  const auto [waits, is_new] = awaits_ranks_.try_emplace(main.stack);
  if (is_new) waits->second = awaits_ranks(table_, main.stack);
  waiting_since_.erase(main.thread);
  if (waits->second) waiting_since_[main.thread] = time;
}

Nanos ProgressTracker::last_progress() const {
  Nanos moved = last_move_;
  for (const auto& [thread, since] : waiting_since_) moved = std::min(moved, since);
  return std::max(last_progress_, moved);
}

// A sleeping thread that wakes rarely, for one round at a time, only polls. Any other has moved on.
bool ProgressTracker::moves_on(Thread& thread) const {
  const std::int64_t rounds_at_rest = rounds_ - std::exchange(thread.last_wake_up, rounds_);
  thread.recent_wake_ups = 1 + thread.recent_wake_ups * std::pow(kWakeUpDecay, rounds_at_rest);
  if (thread.rests_asleep && thread.recent_wake_ups < kPollWakeUps) return false;
  thread.resting_stack = thread.state.stack;
  thread.rests_asleep = thread.state.run_state == RunState::Sleeping;
  return true;
}

void ProgressTracker::skip_busy_chunk(const Rollup& chunk) {
  for (const auto& [id, one] : chunk.subjects) describe(one.subject);
  last_progress_ = std::max(last_progress_, chunk.last_time);
}

void ProgressTracker::skip_idle_chunk(const Rollup& chunk) {
  const SubjectRollup* job = chunk.find(kJobSubject);
  if (job == nullptr) return;
  for (const auto& [metric, values] : job->series) job_.set_stored(metric, values.last);
}

void ProgressTracker::drop_old_stacks(std::vector<StackId*> in_use) {
  for (auto& [id, thread] : threads_)
    in_use.insert(in_use.end(), {&thread.state.stack, &thread.resting_stack});
  for (auto& [process, stack] : last_stacks_) in_use.push_back(&stack);
  StackTable kept;
  for (StackId* stack : in_use) *stack = copier_.copy(table_, *stack, kept);
  table_ = std::move(kept);
  awaits_ranks_.clear();
  in_program_.resize(1);
}

const ProgressTracker::Thread* ProgressTracker::main_thread_of(const Process& process) const {
  const auto thread = threads_.find(process.main_thread);
  return thread == threads_.end() || thread->second.state.stack == kEmptyStack ? nullptr
                                                                               : &thread->second;
}

std::map<SubjectId, ProgressTracker::Process>::const_iterator ProgressTracker::busiest() const {
  return std::ranges::max_element(processes_, {}, [](const auto& one) {
    return std::pair{!one.second.is_launcher, one.second.cpu_seconds};
  });
}

bool ProgressTracker::has_worked() const {
  // A rank may hang before its first step.
  const auto is_python_rank = [&](const auto& one) {
    return one.second.rank_source && main_thread_of(one.second) != nullptr;
  };
  if (std::ranges::any_of(processes_, is_python_rank)) return true;
  return !processes_.empty() && (job_.get(Steps) > 0 || job_.get(CpuTime) >= kWorkingCpuSeconds ||
                                 busiest()->second.cpu_seconds >= kWorkingCpuSeconds);
}

bool ProgressTracker::serves(const Thread& main) const {
  const auto awaits_requests = [&](const Thread& one) {
    return is_in(table_, one.state.stack, Activity::AwaitingRequests);
  };
  if (!awaits_threads(table_, main.state.stack)) return awaits_requests(main);
  return std::ranges::any_of(threads_, [&](const auto& one) {
    return one.second.process == main.process && awaits_requests(one.second);
  });
}

// Helpers such as `tee` and loggers always wait for input, so only the process that has done most
// of the work counts, and the Python programs that started it.
bool ProgressTracker::awaits_input() const {
  const auto lead = busiest();
  auto process = lead;
  for (std::size_t steps = 0; process != processes_.end() && steps < processes_.size(); ++steps) {
    const Thread* thread = main_thread_of(process->second);
    if (thread != nullptr && (process->second.awaits_input || serves(*thread))) return true;
    if (thread == nullptr && process == lead &&
        (lead->second.awaits_input || lead->second.awaits_events))
      return true;
    process = processes_.find(process->second.parent);
  }
  return false;
}

std::map<SubjectId, ThreadState> ProgressTracker::main_threads() const {
  std::map<SubjectId, ThreadState> states;
  for (const auto& [id, process] : processes_) {
    if (const Thread* thread = main_thread_of(process)) states[id] = thread->state;
  }
  return states;
}

bool shows_progress(const Rollup& chunk) {
  const SubjectRollup* job = chunk.find(kJobSubject);
  if (job == nullptr) return false;
  if (counts_progress([&](Metric metric) { return job->growth(metric).value_or(0); })) return true;
  std::map<SubjectId, int> stacks;
  bool has_moved = false;
  for (const auto& [state, weight] : chunk.profile.entries()) {
    const bool never_left = weight.samples == chunk.profile.rounds().samples;
    if (never_left && awaits_ranks(chunk.profile.table(), state.stack)) return false;
    has_moved |= ++stacks[state.thread] > kStacksOfStuckThread;
  }
  return has_moved || (stacks.empty() && job->mean(CpuCores) > kBusyCores);
}

std::uint64_t idle_fingerprint(const Rollup& chunk) {
  constexpr int kRoundsPerNotableStay = 10;
  const auto mix = [](std::uint64_t hash, std::uint64_t more) {
    return std::rotl((hash ^ more) * 0x9e3779b97f4a7c15ULL, 31);
  };
  std::uint64_t fingerprint = 0;
  for (const auto& [id, one] : chunk.subjects) {
    fingerprint = mix(mix(fingerprint, id), one.subject.ended ? 1 : 0);
    for (const Metric flag : {Stopped, AwaitsInput, AwaitsEvents}) {
      if (const Statistics* values = one.find(flag))
        fingerprint = mix(fingerprint, 1 + values->min + values->max);
    }
  }
  std::map<std::pair<SubjectId, StackId>, std::int64_t> stays;
  for (const auto& [state, weight] : chunk.profile.entries()) {
    stays[{state.thread, state.stack}] += weight.samples;
  }
  if (const SubjectRollup* job = chunk.find(kJobSubject)) {
    const double faults = job->growth(MinorFaults).value_or(0);
    fingerprint = mix(fingerprint, faults > kBusyFaultRate / 10 ? 1 : 0);
    fingerprint = mix(fingerprint, faults > kBusyFaultRate * 10 ? 1 : 0);
    fingerprint = mix(fingerprint, stays.empty() && job->max(CpuCores) > kBusyCores ? 1 : 0);
  }
  // Each chunk numbers its stacks anew, so their order must not matter.
  const StackTable& table = chunk.profile.table();
  for (const auto& [stay, samples] : stays) {
    if (samples * kRoundsPerNotableStay < chunk.profile.rounds().samples) continue;
    std::uint64_t hash = stay.first;
    for (const Frame& frame : table.frames(stay.second)) {
      hash =
          mix(mix(hash, std::hash<std::string>()(table.function(frame.function).name)), frame.line);
    }
    fingerprint += hash;
  }
  return fingerprint;
}

}  // namespace rv::findings
