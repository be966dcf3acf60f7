#pragma once

#include <string>
#include <vector>

#include "model/stack_table.hpp"

namespace rv {

// Tells the user's own frames from those of libraries. It looks at the whole table to learn which
// packages were run as programs, so construct it once the table is full. The table must outlive it.
class UserCode {
 public:
  explicit UserCode(const StackTable& table);

  // The stack up to its innermost frame of the user's own, or kEmptyStack if it has none.
  // `python -c` code and a launched package count only in a stack with no file of the user's.
  StackId innermost(StackId stack) const;

  // The frame that the stack's time is attributed to: innermost(), or else the innermost frame of
  // an installed package, or else the innermost of all.
  StackId responsible(StackId stack) const;

  // The call that the frame `caller` was making in `stack`, such as "Tensor.backward" or
  // "import torch". If `caller` is the innermost frame, it is the native call, or empty.
  std::string call_below(StackId caller, StackId stack) const;

  // The outer frames that a forked child of `multiprocessing` copied from its parent. It never
  // returns to them, so no time is attributed to them.
  StackId inherited(StackId stack) const;

 private:
  // A stack's time goes to its innermost frame with the greatest origin.
  enum class Origin : std::uint8_t { Interpreter, Package, Launched, User };

  struct Attribution {
    StackId stack = kEmptyStack;
    Origin origin = Origin::Interpreter;
  };

  static Origin origin_of(const Function& function);
  Attribution attribute(StackId stack) const;
  Attribution find_attribution(StackId stack) const;

  const StackTable& table_;
  std::vector<Origin> origins_;  // By function.
  // These are by stack, and filled in as they are needed.
  mutable std::vector<Attribution> attributions_;
  mutable std::vector<StackId> inherited_{kEmptyStack};
};

}  // namespace rv
