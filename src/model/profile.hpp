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
  // Sorted by state. The stack ids are those of table().
  using Entries = std::vector<std::pair<ThreadState, Weight>>;

  Profile() = default;
  // One that was stored.
  Profile(StackTable table, Entries entries, Weight rounds)
      : table_(std::move(table)), stored_(std::move(entries)), rounds_(rounds) {}

  // Costs only as much as the round has changes, however many threads sleep.
  void add(const StackRound& round);
  void end_thread(SubjectId thread);
  void merge(const Profile& later);

  // Credits the time of threads that have ended to others.
  void hand_over(const std::map<SubjectId, SubjectId>& heirs);

  const StackTable& table() const { return table_; }
  Entries entries() const;
  // The rounds taken, and the time that they stand for.
  Weight rounds() const { return rounds_; }

 private:
  struct Stay {
    ThreadState state;
    Weight rounds_before;
  };

  struct Hash {
    std::size_t operator()(const ThreadState& state) const noexcept;
  };

  // Calls take(state, weight), perhaps several times with one state.
  template <class Take>
  void visit(Take take) const;
  Weight weight_of(const Stay& stay) const;
  void credit(const Stay& stay);
  void end_all_threads();

  StackTable table_;
  StackCopier copier_;
  Entries stored_;
  std::unordered_map<ThreadState, Weight, Hash> closed_;
  std::unordered_map<SubjectId, Stay> stays_;
  Weight rounds_;
};

}  // namespace rv
