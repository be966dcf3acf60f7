#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>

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
  // The stack ids are those of table().
  using Entries = std::map<ThreadState, Weight>;

  // Costs only as much as the round has changes, however many threads sleep.
  void add(const StackRound& round);
  void end_thread(SubjectId thread);
  void merge(const Profile& later);

  // Credits the time of threads that have ended to others.
  void hand_over(const std::map<SubjectId, SubjectId>& heirs);

  // For rebuilding a stored profile.
  void add_entry(const StackTable& table, ThreadState state, Weight weight);
  void add_rounds(Weight rounds) { rounds_ += rounds; }

  const StackTable& table() const { return table_; }
  Entries entries() const;
  // The rounds taken, and the time that they stand for.
  Weight rounds() const { return rounds_; }

 private:
  struct Stay {
    ThreadState state;
    Weight rounds_before;
  };

  void credit(const Stay& stay, Entries& entries) const;
  void end_all_threads();

  StackTable table_;
  StackCopier copier_;
  Entries closed_;
  std::unordered_map<SubjectId, Stay> stays_;
  Weight rounds_;
};

}  // namespace rv
