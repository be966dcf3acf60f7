#include "analysis/findings/facts/progress.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/findings/facts/chunk_progress.hpp"
#include "analysis/findings/facts/heartbeats.hpp"
#include "analysis/findings/facts/idle_servers.hpp"
#include "analysis/findings/thresholds.hpp"
#include "analysis/stacks/library_functions.hpp"
#include "analysis/stacks/roles.hpp"
#include "model/stack_lines.hpp"

namespace rv::findings {
namespace {

using enum Metric;

}  // namespace

void ProgressTracker::describe(const Subject& subject) {
  if (subject.ended) {
    if (const auto thread = threads_.find(subject.id); thread != threads_.end() &&
                                                       thread->second.is_main &&
                                                       is_in_program(thread->second.state.stack))
      left_program_[thread->second.process] = *subject.ended;
    if (const auto* process = subject.as<ProcessInfo>();
        process != nullptr && process->exit.has_failed()) {
      const auto parent = processes_.find(process->parent);
      if (parent != processes_.end() && last_stacks_.contains(subject.id))
        parent->second.has_lost_worker = true;
    }
    processes_.erase(subject.id);
    threads_.erase(subject.id);
    waiting_since_.erase(subject.id);
    if (subject.scope() == Scope::Process)
      last_progress_ = std::max(last_progress_, *subject.ended);
  } else if (const auto* process = subject.as<ProcessInfo>()) {
    processes_[subject.id].pid = process->pid;
    processes_[subject.id].began = subject.began;
    processes_[subject.id].parent = process->parent;
    processes_[subject.id].is_root = process->is_root;
    processes_[subject.id].is_loader_worker = is_loader_worker(*process);
    if (!process->rank) return;
    processes_[subject.id].rank_source = process->rank_source;
    const auto parent = processes_.find(process->parent);
    if (parent != processes_.end() && process->rank_source != RankSource::Local)
      parent->second.is_launcher |= parent->second.rank_source < process->rank_source;
  } else if (const auto* info = subject.as<ThreadInfo>()) {
    const auto owner = processes_.find(info->process);
    Thread& thread = threads_[subject.id];
    thread.process = info->process;
    thread.tid = info->tid;
    thread.name = info->name;
    thread.began = subject.began;
    thread.is_main = owner != processes_.end() && owner->second.pid == info->tid;
    thread.may_go_unread = !thread.is_main || owner->second.is_loader_worker;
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
    last_move_of_others_ = last_move_ = std::max(last_move_, sample.time);
  }
}

void ProgressTracker::sample_job(const Sample& sample) {
  const auto growth = [&](Metric metric) {
    return sample.readings.get(metric).value_or(0) - job_.get(metric).value_or(0);
  };
  if (job_.empty() || growth(Steps) > 0 ||
      growth(MinorFaults) > kBusyFaultRate * std::max(to_seconds(sample.span), 0.1)) {
    last_progress_ = std::max(last_progress_, sample.time);
  }
  if (io_bytes(growth) > 0) last_io_ = sample.time;
  if (job_.empty()) began_ = sample.time;
  now_ = sample.time;
  job_ = sample.readings;
}

void ProgressTracker::event(const Event& event) {
  const auto* activity = report_in<ActivityReport>(event);
  if (activity != nullptr && event.subject == kJobSubject)
    return finish_look(event.time, std::clamp<Nanos>(activity->span, 0, 86400 * kSecond));
  const auto process = processes_.find(event.subject);
  if (process == processes_.end()) return;
  if (const auto* error = report_in<ErrorReport>(event);
      error != nullptr && error->fate == ErrorReport::Fate::EndedThread)
    process->second.has_lost_worker = true;
  if (activity != nullptr) process->second.activity = event;
  if (report_in<WaitReport>(event) != nullptr) process->second.waits = event;
}

void ProgressTracker::finish_look(Nanos time, Nanos span) {
  constexpr int kLooksToExpire = 3;
  const bool follows_last = std::exchange(last_look_, time) == time - span;
  look_expires_ = time + kLooksToExpire * span;
  for (auto& [id, process] : processes_) {
    if (process.activity.time != time) process.activity = {};
    if (process.waits.time != time && !follows_last) process.waits = {};
  }
  if (!has_only_heartbeats(snapshot(), table_, time - span, time)) {
    only_heartbeats_since_.reset();
  } else if (!only_heartbeats_since_ || !follows_last) {
    only_heartbeats_since_ = std::min(time - span, last_activity());
  }
}

const WaitReport* ProgressTracker::waits_of(const Process& process) const {
  return now_ <= look_expires_ ? report_in<WaitReport>(process.waits) : nullptr;
}

void ProgressTracker::stacks(const StackRound& round) {
  ++rounds_;
  const std::vector<SubjectId> were_awake = std::exchange(awake_, {});
  for (ThreadState state : round.changed) {
    const auto found = threads_.find(state.thread);
    if (found == threads_.end()) continue;
    Thread& thread = found->second;
    state.stack = without_call(table_, copier_.copy(*round.table, state.stack, table_));
    if (thread.is_main && state.stack != thread.state.stack) {
      note_wait(state, round.time);
      if (is_in_program(state.stack)) {
        left_program_.erase(thread.process);
      } else if (is_in_program(thread.state.stack)) {
        left_program_[thread.process] = round.time;
      }
      // A stack that was cut short does not show that its inner calls have returned.
      if (!state.shortened && state.stack != kEmptyStack)
        thread.calls.move_to(table_, state.stack, round);
    }
    thread.state = state;
    thread.changed = round.time;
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
    // A thread that was not read again may only have polled.
    constexpr Nanos kLongestUnread = 3 * kSecond;
    const Nanos changed = thread->second.changed;
    if (thread->second.may_go_unread && changed < round.time &&
        round.time - changed < kLongestUnread) {
      awake_.push_back(id);
      continue;
    }
    thread->second.rests_asleep = false;
    if (moves_on(thread->second))
      note_move(thread->second, thread->second.may_go_unread ? changed : round.time);
  }
}

void ProgressTracker::note_move(Thread& thread, Nanos time) {
  const auto overdue_since = thread.calls.overdue_since(time);
  thread.last_move = overdue_since.value_or(time);
  const auto process = processes_.find(thread.process);
  if (process == processes_.end() || process->second.is_launcher) return;
  if (thread.is_main) process->second.last_move = time;
  // Once a call is overdue, the thread's earlier moves within it no longer count either.
  if (std::exchange(last_mover_, thread.tid) != thread.tid) last_move_of_others_ = last_move_;
  last_move_ = std::max(last_move_of_others_, thread.last_move);
  if (thread.is_main && !overdue_since) only_heartbeats_since_.reset();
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

Nanos ProgressTracker::last_activity() const {
  Nanos moved = last_move_;
  for (const auto& [thread, since] : waiting_since_) moved = std::min(moved, since);
  return std::max(last_io_, moved);
}

Nanos ProgressTracker::last_progress() const {
  const Nanos discounted_from =
      now_ <= look_expires_ ? only_heartbeats_since_.value_or(kForever) : kForever;
  return std::max(last_progress_, std::min(last_activity(), discounted_from));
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
  for (auto& [id, thread] : threads_) thread.calls = {};
  last_progress_ = std::max(last_progress_, chunk.last_time);
}

void ProgressTracker::skip_idle_chunk(const Rollup& chunk) {
  const SubjectRollup* job = chunk.find(kJobSubject);
  if (job == nullptr) return;
  for (const auto& [metric, values] : job->series) job_.set_stored(metric, values.last);
}

void ProgressTracker::drop_old_stacks(std::vector<StackId*> in_use) {
  for (auto& [id, thread] : threads_) {
    in_use.insert(in_use.end(), {&thread.state.stack, &thread.resting_stack});
    thread.calls = {};
  }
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
  const auto awaits_lock = [&](const auto& one) {
    const WaitReport* waits = waits_of(one.second);
    return waits != nullptr && std::ranges::any_of(waits->threads, [](const ThreadWait& wait) {
             return wait.awaited_thread != 0 && !wait.is_join;
           });
  };
  if (std::ranges::any_of(processes_, awaits_lock)) return true;
  if (!threads_.empty() && last_progress() - began_ >= kWorkingTime) return true;
  return !processes_.empty() && (job_.get(Steps) > 0 || job_.get(CpuTime) >= kWorkingCpuSeconds ||
                                 busiest()->second.cpu_seconds >= kWorkingCpuSeconds);
}

bool ProgressTracker::awaits_input() const {
  if (processes_.empty()) return false;
  const SubjectId lead = busiest()->first;
  std::vector<SubjectId> lineage;
  for (SubjectId id = lead; processes_.contains(id) && lineage.size() < processes_.size();
       id = processes_.at(id).parent)
    lineage.push_back(id);
  for (const auto& [id, process] : processes_) {
    if (process.parent == lead && id != lead && waits_of(process) != nullptr) lineage.push_back(id);
  }
  return is_idle_server(snapshot_of(lineage), table_, lead, job_.get(Steps) > 0);
}

JobSnapshot ProgressTracker::snapshot() const {
  std::vector<SubjectId> all;
  all.reserve(processes_.size());
  for (const auto& [id, one] : processes_) all.push_back(id);
  return snapshot_of(all);
}

JobSnapshot ProgressTracker::snapshot_of(const std::vector<SubjectId>& ids) const {
  JobSnapshot job;
  for (const SubjectId id : ids) {
    const Process& one = processes_.at(id);
    job[id] = {one.pid,
               one.parent,
               one.is_root,
               one.rank_source.has_value(),
               one.is_launcher,
               one.awaits_input,
               one.awaits_events,
               one.has_lost_worker,
               {{.tid = one.pid, .began = one.began}}};
  }
  const auto thread_in = [](ProcessSnapshot& process, int tid) -> ThreadSnapshot& {
    const auto found = std::ranges::find(process.threads, tid, &ThreadSnapshot::tid);
    return found == process.threads.end() ? process.threads.emplace_back(ThreadSnapshot{tid})
                                          : *found;
  };
  for (const auto& [id, one] : threads_) {
    const auto process = job.find(one.process);
    if (process == job.end() || one.tid == 0) continue;
    ThreadSnapshot& thread = thread_in(process->second, one.tid);
    thread = {one.tid,   one.name,      one.is_main ? thread.began : one.began,
              one.state, one.last_move, one.calls.overdue_since(now_).has_value()};
  }
  for (const SubjectId id : ids) {
    const Process& one = processes_.at(id);
    const WaitReport* waits = waits_of(one);
    if (waits != nullptr) {
      job[id].waits = one.waits;
      for (const ThreadWait& wait : waits->threads) thread_in(job[id], wait.tid).wait = &wait;
    }
    if (const auto* activity = report_in<ActivityReport>(one.activity)) {
      for (const ThreadActivity& ran : activity->threads)
        thread_in(job[id], ran.tid).activity = ran;
    }
  }
  return job;
}

std::vector<std::pair<SubjectId, Nanos>> ProgressTracker::ranks_still_since(Nanos time) const {
  std::vector<std::pair<SubjectId, Nanos>> ranks;
  for (const auto& [id, process] : processes_) {
    if (process.rank_source && process.last_move != 0 && process.last_move < time &&
        !process.is_launcher && main_thread_of(process) != nullptr)
      ranks.emplace_back(id, process.last_move);
  }
  return ranks;
}

}  // namespace rv::findings
