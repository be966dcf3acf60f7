#pragma once

#include <cstdint>
#include <vector>

#include "model/stack_table.hpp"
#include "probes/python/layout.hpp"
#include "probes/python/line_table.hpp"

namespace rv::python {

// What a code object says, none of which changes while it lives.
//
// A round starts with cold CPU caches, and most frames are where they were last time. So the last
// answers are kept, beside the other members that every round reads.
class Code {
 public:
  struct Instruction {
    int line = 0;
    Operation operation = Operation::Other;
  };

  // A unit is two bytes of bytecode. A frame that has not started may be at unit -1.
  Instruction at(int unit) const;
  FunctionId id_in(StackTable& table) const;
  // The stack in which `caller` has called this code.
  StackId called_from(StackId caller, int line, StackTable& table) const;

 private:
  mutable std::uint64_t table_identity_ = 0;
  mutable Frame last_frame_;
  mutable StackId last_stack_ = kEmptyStack;
  mutable int last_unit_ = INT32_MIN;
  mutable Instruction last_instruction_;

 public:
  bool is_resumable = false;  // A generator or a coroutine.

  // From 3.11.
  std::uint32_t frame_size = 0;
  int units = 0;
  int first_traceable = 0;  // A frame that has not reached this unit is still being set up.
  std::vector<Operation> operations;  // Of the instruction that each unit belongs to.

  LineTable lines;
  Function function;
};

}  // namespace rv::python
