#pragma once

#include <string>
#include <vector>

#include "analysis/stacks/user_code.hpp"

namespace rv {

// The stack of a rank's main thread, at one moment.
struct RankStack {
  int rank = 0;
  std::string host;
  StackId stack = kEmptyStack;
};

// A line of the user's code, and whether a thread there waits for other ranks. Ranks that run one
// program have their lines in common.
struct RankLine {
  FunctionId function = 0;
  int line = 0;
  bool awaits_ranks = false;
  auto operator<=>(const RankLine&) const = default;
};

// The ranks that are at one line.
struct RankGroup {
  RankLine line;
  FunctionId collective = 0;  // Set if groups are split by it.
  std::size_t first = 0;      // The index of its first member in the stacks that were grouped.
  std::vector<int> ranks;     // Sorted.
  std::vector<std::string> hosts;
  std::string site;     // Such as "train_step train.py:58".
  std::string call;     // The library call that all are in, if there is one.
  bool is_odd = false;  // Most ranks are at another line, and these do not merely wait.
};

// Returns the groups, largest first. One line may call two collectives, which `by_collective` puts
// in different groups.
std::vector<RankGroup> group_ranks(const StackTable& table, const UserCode& code,
                                   const std::vector<RankStack>& stacks, bool by_collective);

// Returns the groups as `stacks` and `top` show them, with the odd ones last. One rank has none.
std::vector<RankGroup> groups_to_show(const StackTable& table,
                                      const std::vector<RankStack>& stacks);

}  // namespace rv
