#include "analysis/history/stack_fold.hpp"

#include <cmath>
#include <utility>

namespace rv {

StackFold::StackFold(const Recording& recording, const Summary& summary, const TimeGrid& grid,
                     StackHistory& history)
    : origin_(recording.origin), grid_(grid), history_(history) {
  for (const ProcessSummary& process : summary.processes) {
    if (process.host == recording.host) processes_[process.subject] = &process;
  }
}

void StackFold::rollup(const Rollup& rollup) {
  for (auto& [id, thread] : threads_) settle(thread);
  threads_.clear();
  std::vector<StackStay> whole;
  for (const auto& [state, weight] : rollup.profile.entries()) {
    const SubjectRollup* thread = rollup.find(state.thread);
    auto place = thread == nullptr ? std::nullopt : place_of(thread->subject);
    if (!place) continue;
    place->state = state.run_state;
    place->stack = copier_.copy(rollup.profile.table(), state.stack, history_.table);
    whole.push_back({*place, weight.time});
  }
  const auto length = static_cast<double>(rollup.last_time - chunk_start_);
  const auto take_part = [&](std::size_t slot, Nanos overlap) {
    move_to(slot);
    for (const auto& [place, time] : whole)
      stays_.push_back({place, std::llround(overlap / length * time)});
  };
  grid_.spread(chunk_start_ - origin_, rollup.last_time - origin_, take_part);
}

void StackFold::describe(const Subject& subject) {
  if (subject.ended) {
    if (auto thread = threads_.extract(subject.id)) settle(thread.mapped());
  } else if (const auto place = place_of(subject)) {
    threads_.try_emplace(subject.id, *place, sampled_);
  }
}

void StackFold::stacks(const StackRound& round) {
  if (round.lists_all) {
    for (auto& [id, thread] : threads_) {
      settle(thread);
      thread.place.stack = kEmptyStack;
    }
  }
  for (const ThreadState& state : round.changed) {
    const auto found = threads_.find(state.thread);
    if (found == threads_.end()) continue;
    Thread& thread = found->second;
    settle(thread);
    thread.place.state = state.run_state;
    thread.place.stack = copier_.copy(*round.table, state.stack, history_.table);
  }
  const Nanos time = round.time - origin_;
  grid_.spread(time - round.span, time, [&](std::size_t slot, Nanos overlap) {
    move_to(slot);
    sampled_ += overlap;
  });
}

void StackFold::finish() {
  for (auto& [id, thread] : threads_) settle(thread);
  if (!stays_.empty()) history_.add(slot_, stays_);
  stays_.clear();
}

std::optional<StackPlace> StackFold::place_of(const Subject& subject) {
  const auto* thread = subject.as<ThreadInfo>();
  const auto process = thread == nullptr ? processes_.end() : processes_.find(thread->process);
  if (process == processes_.end()) return std::nullopt;
  return StackPlace{group_of(*process->second), thread->tid == process->second->info.pid};
}

std::uint32_t StackFold::group_of(const ProcessSummary& process) {
  constexpr std::size_t kMostGroups = 1000;
  const ProcessInfo& info = process.info;
  ProcessGroup group{process.host, info.name, process.role, info.rank, {}, info.is_root};
  if (info.is_root || process.role == Role::Trainer) group.pid = info.pid;
  if (history_.groups.size() >= kMostGroups && !groups_.contains(group))
    group = {.host = process.host, .name = "others", .role = process.role};
  const auto [place, is_new] = groups_.try_emplace(group, history_.groups.size());
  if (is_new) history_.groups.push_back(group);
  return place->second;
}

void StackFold::settle(Thread& thread) {
  const Nanos time = sampled_ - std::exchange(thread.since, sampled_);
  if (time > 0 && thread.place.stack != kEmptyStack) stays_.push_back({thread.place, time});
}

void StackFold::move_to(std::size_t slot) {
  if (slot == slot_) return;
  finish();
  slot_ = slot;
}

}  // namespace rv
