#pragma once

#include <string>
#include <vector>

#include "model/stack_table.hpp"

namespace rv {

// The main thread of a rank's trainer, at one moment.
struct RankStack {
  int rank = 0;
  std::string host;
  StackId stack = kEmptyStack;
};

// The ranks that are at one line of the user's code.
struct Whereabouts {
  std::string site;        // Such as "train_step train.py:58".
  std::string call;        // The library call that all are in, if there is one.
  std::vector<int> ranks;  // Sorted.
  std::vector<std::string> hosts;
  bool awaits_ranks = false;
  bool is_odd = false;  // Most ranks are at another line, and these do not merely wait.
};

// The largest group first, and the odd ones last.
std::vector<Whereabouts> group_ranks(const StackTable& table, const std::vector<RankStack>& stacks);

}  // namespace rv
