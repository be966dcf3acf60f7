#include "model/profile.hpp"

#include <algorithm>
#include <utility>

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
    if (!is_new) credit(stay->second);
    stay->second = {state, rounds_};
  }
  if (round.span > 0) rounds_ += {round.span, 1};
}

void Profile::end_thread(SubjectId thread) {
  if (auto stay = stays_.extract(thread)) credit(stay.mapped());
}

template <class Take>
void Profile::visit(Take take) const {
  for (const auto& [state, weight] : stored_) take(state, weight);
  for (const auto& [state, weight] : closed_) take(state, weight);
  for (const auto& [thread, stay] : stays_) {
    if (const Weight weight = weight_of(stay); weight.samples > 0) take(stay.state, weight);
  }
}

void Profile::merge(const Profile& later) {
  end_all_threads();
  later.visit([&](ThreadState state, Weight weight) {
    state.stack = copier_.copy(later.table_, state.stack, table_);
    closed_[state] += weight;
  });
  rounds_ += later.rounds_;
}

void Profile::hand_over(const std::map<SubjectId, SubjectId>& heirs) {
  for (const auto& [thread, heir] : heirs) end_thread(thread);
  Entries all = std::exchange(stored_, {});
  all.insert(all.end(), closed_.begin(), closed_.end());
  closed_.clear();
  for (auto& [state, weight] : all) {
    if (const auto heir = heirs.find(state.thread); heir != heirs.end())
      state.thread = heir->second;
    closed_[state] += weight;
  }
}

Profile::Entries Profile::entries() const {
  Entries all;
  all.reserve(stored_.size() + closed_.size() + stays_.size());
  visit([&](const ThreadState& state, Weight weight) { all.emplace_back(state, weight); });
  constexpr auto kState = &Entries::value_type::first;
  if (!std::ranges::is_sorted(all, {}, kState)) std::ranges::sort(all, {}, kState);
  std::size_t kept = 0;
  for (const auto& entry : all) {
    if (kept > 0 && all[kept - 1].first == entry.first) {
      all[kept - 1].second += entry.second;
    } else {
      all[kept++] = entry;
    }
  }
  all.resize(kept);
  return all;
}

std::size_t Profile::Hash::operator()(const ThreadState& state) const noexcept {
  const std::uint64_t ids = std::uint64_t{state.thread} << 32 | state.stack;
  return ids * 0x9E3779B97F4A7C15ULL + state.phases * 8ULL + static_cast<int>(state.run_state);
}

Profile::Weight Profile::weight_of(const Stay& stay) const {
  if (stay.state.stack == kEmptyStack) return {};
  return {rounds_.time - stay.rounds_before.time, rounds_.samples - stay.rounds_before.samples};
}

void Profile::credit(const Stay& stay) {
  if (const Weight weight = weight_of(stay); weight.samples > 0) closed_[stay.state] += weight;
}

void Profile::end_all_threads() {
  for (const auto& [thread, stay] : stays_) credit(stay);
  stays_.clear();
}

}  // namespace rv
