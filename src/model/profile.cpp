#include "model/profile.hpp"

namespace rv {

Profile::Weight& Profile::Weight::operator+=(const Weight& other) {
  time += other.time;
  samples += other.samples;
  return *this;
}

void Profile::add(const StackRound& round) {
  if (round.lists_all) end_all_threads();
  for (ThreadState state : round.changed) {
    state.stack = copier_.copy(*round.table, state.stack, table_);
    const auto [stay, is_new] = stays_.try_emplace(state.thread);
    if (!is_new) credit(stay->second, closed_);
    stay->second = {state, rounds_};
  }
  if (round.span > 0) rounds_ += {round.span, 1};
}

void Profile::end_thread(SubjectId thread) {
  if (auto stay = stays_.extract(thread)) credit(stay.mapped(), closed_);
}

void Profile::merge(const Profile& later) {
  end_all_threads();
  for (const auto& [state, weight] : later.entries()) add_entry(later.table_, state, weight);
  rounds_ += later.rounds_;
}

void Profile::hand_over(const std::map<SubjectId, SubjectId>& heirs) {
  for (const auto& [thread, heir] : heirs) {
    end_thread(thread);
    auto entry = closed_.lower_bound({.thread = thread});
    while (entry != closed_.end() && entry->first.thread == thread) {
      ThreadState state = entry->first;
      state.thread = heir;
      closed_[state] += entry->second;
      entry = closed_.erase(entry);
    }
  }
}

void Profile::add_entry(const StackTable& table, ThreadState state, Weight weight) {
  state.stack = copier_.copy(table, state.stack, table_);
  closed_[state] += weight;
}

Profile::Entries Profile::entries() const {
  Entries all = closed_;
  for (const auto& [thread, stay] : stays_) credit(stay, all);
  return all;
}

void Profile::credit(const Stay& stay, Entries& entries) const {
  const Weight weight{rounds_.time - stay.rounds_before.time,
                      rounds_.samples - stay.rounds_before.samples};
  if (stay.state.stack != kEmptyStack && weight.samples > 0) entries[stay.state] += weight;
}

void Profile::end_all_threads() {
  for (const auto& [thread, stay] : stays_) credit(stay, closed_);
  stays_.clear();
}

}  // namespace rv
