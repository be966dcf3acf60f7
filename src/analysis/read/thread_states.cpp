#include "analysis/read/thread_states.hpp"

namespace rv {

void ThreadStates::take(const StackRound& round) {
  constexpr std::size_t kMostOldStacks = 20'000;
  if (round.lists_all) clear();
  for (ThreadState state : round.changed) {
    state.stack = copier_.copy(*round.table, state.stack, table_);
    states_[state.thread] = state;
  }
  if (table_.stack_count() > stacks_kept_ + kMostOldStacks) drop_old_stacks();
}

void ThreadStates::drop_old_stacks() {
  StackTable kept;
  for (auto& [thread, state] : states_) state.stack = copier_.copy(table_, state.stack, kept);
  table_ = std::move(kept);
  stacks_kept_ = table_.stack_count();
}

}  // namespace rv
