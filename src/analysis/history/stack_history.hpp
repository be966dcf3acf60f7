#pragma once

#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "analysis/series/series.hpp"
#include "analysis/stacks/roles.hpp"

namespace rv {

// Processes whose stacks are taken together. A trainer and the job's first process have a group
// each.
struct ProcessGroup {
  std::string host;
  std::string name;
  std::optional<Role> role;
  std::optional<int> rank;
  std::optional<int> pid;
  bool is_root = false;
  // In a large job, one group holds the processes of a kind from all ranks that are not odd.
  bool is_pooled = false;
  bool is_in_budget = false;  // Their main threads' time is that of the time budget.

  auto operator<=>(const ProcessGroup&) const = default;
};

// Threads that agree in all of these are counted together.
struct StackKey {
  std::uint32_t group = 0;
  bool is_main_thread = false;
  RunState state = RunState::Unknown;
  StackId stack = kEmptyStack;

  auto operator<=>(const StackKey&) const = default;
};

struct StackEntry {
  StackKey key;
  Nanos time = 0;
};

// The time in each stack, in each slot of a grid.
class StackHistory {
 public:
  StackHistory(const TimeGrid& grid, std::size_t most_entries);

  // A slot with more than its part of `most_entries` keeps the long ones, and a random sample of
  // the short ones that is weighted to stand for them all. A sum over slots is therefore unbiased.
  void add(std::size_t slot, const std::vector<StackEntry>& entries);
  // Adds a history that has the same grid.
  void add(const StackHistory& other);
  // Call this after the last add().
  void finish();
  // Returns the group's place in `groups`. Past a limit, new ones are taken together.
  std::uint32_t number_of(ProcessGroup group);

  // Each is sorted by key.
  const std::vector<std::vector<StackEntry>>& slots() const { return slots_; }
  bool is_thinned() const { return is_thinned_; }

  StackTable table;
  std::vector<ProcessGroup> groups;

 private:
  void shrink(std::vector<StackEntry>& slot);
  void fit(std::vector<StackEntry>& entries, std::size_t most);
  void thin(std::vector<StackEntry>& entries, std::size_t most);

  std::vector<std::vector<StackEntry>> slots_;
  std::map<ProcessGroup, std::uint32_t> group_numbers_;
  std::size_t most_per_slot_;
  std::mt19937_64 random_;
  bool is_thinned_ = false;
};

// Sorts by key, and adds up entries that have the same key.
void merge_equal_keys(std::vector<StackEntry>& entries);

}  // namespace rv
