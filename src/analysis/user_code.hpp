#pragma once

#include <string>
#include <vector>

#include "model/stack_table.hpp"

namespace rv {

// Tells the user's own frames from those of libraries. It learns from the whole table what was
// launched, so make it once the table is filled. The table must outlive it.
class UserCode {
 public:
  explicit UserCode(const StackTable& table);

  // The stack up to its innermost frame of the user's own, or kEmptyStack if it has none.
  // `python -c` code and a launched package count only in a stack with no file of the user's.
  StackId innermost(StackId stack) const;

  // The frame that answers for the stack's time: innermost(), or else the innermost of an
  // installed package, or else the innermost of all.
  StackId responsible(StackId stack) const;

  // What `stack` was doing below its outer part `caller`, such as "Tensor.backward" or
  // "import torch". Empty if it was in the caller itself.
  std::string call_below(StackId caller, StackId stack) const;

  // The outer frames that a forked child of `multiprocessing` took over from its parent, and will
  // never return to. They are nobody's code.
  StackId inherited(StackId stack) const;

 private:
  // In rising order of their claim on a stack's time.
  enum class Origin : std::uint8_t { Interpreter, Package, Launched, Own };

  struct Claim {
    StackId stack = kEmptyStack;
    Origin origin = Origin::Interpreter;
  };

  static Origin origin_of(const Function& function);
  Claim strongest_claim(StackId stack) const;
  const Function& function_at(StackId stack) const;

  const StackTable& table_;
  std::vector<Origin> origins_;  // By function.
};

}  // namespace rv
