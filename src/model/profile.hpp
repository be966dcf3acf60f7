#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "model/records.hpp"

namespace rv {

// How long each thread spent in each stack and state.
class Profile {
 public:
  struct Weight {
    Nanos time = 0;
    std::int64_t samples = 0;

    Weight& operator+=(const Weight& other);
    bool operator==(const Weight&) const = default;
  };
  // Entries are sorted by state. Their stack ids refer to table().
  using Entries = std::vector<std::pair<ThreadState, Weight>>;

  Profile() = default;
  // Restores a profile that was read from a recording.
  Profile(StackTable table, Entries entries, Weight rounds)
      : table_(std::move(table)), stored_(std::move(entries)), rounds_(rounds) {}

  // The cost depends only on the threads that changed in the round, not on those that slept.
  void add(const StackRound& round);
  void end_thread(SubjectId thread);
  void merge(const Profile& later);

  // Moves the time of each ended thread (the keys) to another thread (the values).
  void reassign_threads(const std::map<SubjectId, SubjectId>& replacements);

  const StackTable& table() const { return table_; }
  Entries entries() const;
  // The number of sampling rounds, and the time that they cover.
  Weight rounds() const { return rounds_; }

 private:
  struct CurrentState {
    ThreadState state;
    Weight rounds_before;
  };

  struct Hash {
    std::size_t operator()(const ThreadState& state) const noexcept;
  };

  // Calls take(state, weight), perhaps several times with one state.
  template <class Take>
  void visit(Take take) const;
  Weight weight_of(const CurrentState& current) const;
  void close_state(const CurrentState& current);
  void end_all_threads();

  StackTable table_;
  StackCopier copier_;
  Entries stored_;
  std::unordered_map<ThreadState, Weight, Hash> closed_;
  std::unordered_map<SubjectId, CurrentState> current_;
  Weight rounds_;
};

}  // namespace rv
