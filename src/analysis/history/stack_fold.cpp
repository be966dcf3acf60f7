#include "analysis/history/stack_fold.hpp"

#include <cmath>
#include <utility>

#include "analysis/pipeline/outliers.hpp"
#include "analysis/stacks/library_functions.hpp"

namespace rv {

RankLayout::RankLayout(const Summary& summary) {
  constexpr std::size_t kMostWithoutPooling = 32;
  constexpr std::size_t kMostUnpooled = 12;
  pools_ranks = std::max(summary.ranks.size(), summary.tasks.size()) > kMostWithoutPooling;
  for (std::size_t row = 0; row < summary.ranks.size(); ++row)
    rows[{summary.ranks[row].recording, summary.ranks[row].pid}] = row;
  // The first rank often has work of its own.
  if (!summary.ranks.empty()) unpooled_ranks.emplace(summary.ranks[0].host, summary.ranks[0].rank);
  for (const RankSummary* rank : odd_ranks(summary.ranks)) {
    if (unpooled_ranks.size() < kMostUnpooled) unpooled_ranks.emplace(rank->host, rank->rank);
  }
}

StackFold::StackFold(const Recording& recording, const Summary& summary, const RankLayout& layout,
                     const TimeGrid& grid, StackHistory& history, RankSeries& ranks)
    : layout_(layout), grid_(grid), history_(history), ranks_(ranks), origin_(recording.origin) {
  for (const ProcessSummary& process :
       std::ranges::equal_range(summary.processes, recording.index, {}, &ProcessSummary::recording))
    processes_[process.subject] = &process;
}

void StackFold::rollup(const Rollup& rollup) {
  for (auto& [id, thread] : threads_) flush(thread);
  threads_.clear();
  std::vector<std::pair<Thread, Nanos>> whole;
  SubjectId last = kNoSubject;
  std::optional<Thread> thread;
  // Entries are in the order of their threads.
  const Profile::Entries entries = rollup.profile.entries();
  whole.reserve(entries.size());
  for (const auto& [state, weight] : entries) {
    if (std::exchange(last, state.thread) != state.thread) {
      const SubjectRollup* found = rollup.find(state.thread);
      thread = found == nullptr ? std::nullopt : thread_of(found->subject);
    }
    if (!thread) continue;
    thread->key.state = state.run_state;
    thread->key.stack = copier_.copy(rollup.profile.table(), state.stack, history_.table);
    whole.emplace_back(*thread, weight.time);
  }
  const auto length = static_cast<double>(rollup.last_time - chunk_start_);
  const auto take_part = [&](std::size_t slot, Nanos overlap) {
    move_to(slot);
    for (const auto& [one, time] : whole) add_time(one, std::llround(overlap / length * time));
  };
  grid_.spread(chunk_start_ - origin_, rollup.last_time - origin_, take_part);
}

void StackFold::describe(const Subject& subject) {
  if (subject.ended) {
    if (auto thread = threads_.extract(subject.id)) flush(thread.mapped());
  } else if (const auto thread = thread_of(subject)) {
    threads_.try_emplace(subject.id, *thread);
  }
}

void StackFold::stacks(const StackRound& round) {
  if (round.lists_all) {
    for (auto& [id, thread] : threads_) {
      flush(thread);
      thread.key.stack = kEmptyStack;
    }
  }
  for (const ThreadState& state : round.changed) {
    const auto found = threads_.find(state.thread);
    if (found == threads_.end()) continue;
    Thread& thread = found->second;
    flush(thread);
    thread.key.state = state.run_state;
    thread.key.stack = copier_.copy(*round.table, state.stack, history_.table);
  }
  const Nanos time = round.time - origin_;
  grid_.spread(time - round.span, time, [&](std::size_t slot, Nanos overlap) {
    move_to(slot);
    sampled_ += overlap;
  });
}

std::optional<StackFold::Thread> StackFold::thread_of(const Subject& subject) {
  const auto* info = subject.as<ThreadInfo>();
  const auto found = info == nullptr ? processes_.end() : processes_.find(info->process);
  if (found == processes_.end()) return std::nullopt;
  const ProcessSummary& process = *found->second;
  Thread thread{.key = {group_of(process), info->tid == process.info.pid}, .since = sampled_};
  const auto row = layout_.rows.find({process.recording, process.info.pid});
  if (row != layout_.rows.end() && thread.key.is_main_thread) thread.row = row->second;
  return thread;
}

std::uint32_t StackFold::group_of(const ProcessSummary& process) {
  const ProcessInfo& info = process.info;
  ProcessGroup group{process.host, info.name, process.role, info.rank, {}, info.is_root};
  if (info.is_root || process.is_in_budget) group.pid = info.pid;
  if (layout_.pools_ranks &&
      !(info.rank && layout_.unpooled_ranks.contains({process.host, *info.rank})))
    group = {.name = info.name, .role = process.role, .is_root = info.is_root, .is_pooled = true};
  group.is_in_budget = process.is_in_budget;
  return history_.number_of(std::move(group));
}

void StackFold::add_time(const Thread& thread, Nanos time) {
  const StackId stack = thread.key.stack;
  if (time <= 0 || stack == kEmptyStack) return;
  entries_.push_back({thread.key, time});
  if (!thread.row) return;
  if (stack >= awaits_ranks_.size()) awaits_ranks_.resize(history_.table.stack_count() + 1);
  std::optional<bool>& waits = awaits_ranks_[stack];
  if (!waits) waits = awaits_ranks(history_.table, stack);
  rank_times_[*thread.row].at(*waits ? 1 : 0) += time;
}

void StackFold::flush(Thread& thread) {
  add_time(thread, sampled_ - std::exchange(thread.since, sampled_));
}

void StackFold::move_to(std::size_t slot) {
  if (slot == slot_) return;
  close_slot();
  slot_ = slot;
}

void StackFold::close_slot() {
  for (auto& [id, thread] : threads_) flush(thread);
  if (!entries_.empty()) history_.add(slot_, entries_);
  entries_.clear();
  const Nanos from = grid_.begin + static_cast<Nanos>(slot_) * grid_.width;
  for (const auto& [row, times] : std::exchange(rank_times_, {})) {
    const double whole = to_seconds(times[0] + times[1]);
    const Aggregate percent{100 * to_seconds(times[1]) / whole, whole};
    ranks_.rows[RankSeries::kWaiting][row].add({percent, from, from + grid_.width});
  }
}

}  // namespace rv
