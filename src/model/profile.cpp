#include "model/profile.hpp"

#include <algorithm>
#include <utility>

namespace rv {
namespace {

// Leaves one entry for each state, in order. It is quick if most are in order from the first on.
void add_up_by_state(Profile::Entries& entries) {
  constexpr auto kState = &Profile::Entries::value_type::first;
  const auto rest = std::ranges::is_sorted_until(entries, {}, kState);
  std::ranges::sort(rest, entries.end(), {}, kState);
  std::ranges::inplace_merge(entries, rest, {}, kState);
  std::size_t kept = 0;
  for (const auto& entry : entries) {
    if (kept > 0 && entries[kept - 1].first == entry.first) {
      entries[kept - 1].second += entry.second;
    } else {
      entries[kept++] = entry;
    }
  }
  entries.resize(kept);
}

}  // namespace

Profile::Weight& Profile::Weight::operator+=(const Weight& other) {
  time += other.time;
  samples += other.samples;
  return *this;
}

void Profile::add(const StackRound& round) {
  if (round.lists_all) end_all_threads();
  for (ThreadState state : round.changed) {
    state.stack = copier_.copy(*round.table, state.stack, table_);
    const auto [current, is_new] = current_.try_emplace(state.thread);
    if (!is_new) close_state(current->second);
    current->second = {state, rounds_};
  }
  if (round.span > 0) rounds_ += {round.span, 1};
}

void Profile::end_thread(SubjectId thread) {
  if (auto current = current_.extract(thread)) close_state(current.mapped());
}

template <class Take>
void Profile::visit(Take take) const {
  for (const auto& [state, weight] : stored_) take(state, weight);
  for (const auto& [state, weight] : closed_) take(state, weight);
  for (const auto& [thread, current] : current_) {
    if (const Weight weight = weight_of(current); weight.samples > 0) take(current.state, weight);
  }
}

void Profile::merge(const Profile& later) {
  end_all_threads();
  // The first is often a total, and the only one. Sorting it once spares entries() the work.
  const bool is_first = stored_.empty() && closed_.empty();
  later.visit([&](ThreadState state, Weight weight) {
    state.stack = copier_.copy(later.table_, state.stack, table_);
    if (is_first) {
      stored_.emplace_back(state, weight);
    } else {
      closed_[state] += weight;
    }
  });
  if (is_first) add_up_by_state(stored_);
  rounds_ += later.rounds_;
}

void Profile::reassign_threads(const std::map<SubjectId, SubjectId>& replacements) {
  for (const auto& [thread, replacement] : replacements) end_thread(thread);
  Entries all = std::exchange(stored_, {});
  all.insert(all.end(), closed_.begin(), closed_.end());
  closed_.clear();
  for (auto& [state, weight] : all) {
    if (const auto replacement = replacements.find(state.thread); replacement != replacements.end())
      state.thread = replacement->second;
    closed_[state] += weight;
  }
}

Profile::Entries Profile::entries() const {
  Entries all;
  all.reserve(stored_.size() + closed_.size() + current_.size());
  visit([&](const ThreadState& state, Weight weight) { all.emplace_back(state, weight); });
  add_up_by_state(all);
  return all;
}

std::size_t Profile::Hash::operator()(const ThreadState& state) const noexcept {
  const std::uint64_t ids = std::uint64_t{state.thread} << 32 | state.stack;
  return ids * 0x9E3779B97F4A7C15ULL + state.phases * 8ULL + static_cast<int>(state.run_state);
}

Profile::Weight Profile::weight_of(const CurrentState& current) const {
  if (current.state.stack == kEmptyStack) return {};
  return {rounds_.time - current.rounds_before.time,
          rounds_.samples - current.rounds_before.samples};
}

void Profile::close_state(const CurrentState& current) {
  if (const Weight weight = weight_of(current); weight.samples > 0)
    closed_[current.state] += weight;
}

void Profile::end_all_threads() {
  for (const auto& [thread, current] : current_) close_state(current);
  current_.clear();
}

}  // namespace rv
