#pragma once

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "analysis/history/time_grid.hpp"
#include "analysis/roles.hpp"

namespace rv {

// Processes whose stacks are taken together. A trainer and the job's first process stand alone.
struct ProcessGroup {
  std::string host;
  std::string name;
  std::optional<Role> role;
  std::optional<int> rank;
  std::optional<int> pid;
  bool is_root = false;
  bool is_crowd =
      false;  // Those of a kind in all the ranks, or on all the hosts, that are not odd.

  auto operator<=>(const ProcessGroup&) const = default;
};

// Where threads were, and what they did there.
struct StackPlace {
  std::uint32_t group = 0;
  bool is_main_thread = false;
  RunState state = RunState::Unknown;
  StackId stack = kEmptyStack;

  auto operator<=>(const StackPlace&) const = default;
};

struct StackStay {
  StackPlace place;
  Nanos time = 0;
};

// The time in each stack, in each slot of a grid.
class StackHistory {
 public:
  StackHistory(const TimeGrid& grid, std::size_t most_stays);

  // A slot with more than its part of `most_stays` keeps the long ones, and a fair draw from the
  // short ones that stands for them all. So the sum over any slots is as likely high as low.
  void add(std::size_t slot, const std::vector<StackStay>& stays);

  // Each is sorted by place.
  const std::vector<std::vector<StackStay>>& slots() const { return slots_; }
  bool is_thinned() const { return is_thinned_; }

  StackTable table;
  std::vector<ProcessGroup> groups;

 private:
  void fit(std::vector<StackStay>& stays, std::size_t most);
  void thin(std::vector<StackStay>& stays, std::size_t most);

  std::vector<std::vector<StackStay>> slots_;
  std::size_t most_per_slot_;
  std::mt19937_64 random_;
  bool is_thinned_ = false;
};

// Sorts by place, and makes one stay of those in the same place.
void merge_equal_places(std::vector<StackStay>& stays);

}  // namespace rv
