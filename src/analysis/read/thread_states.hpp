#pragma once

#include <map>

#include "model/records.hpp"

namespace rv {

// What each living thread was doing in the latest round.
class ThreadStates {
 public:
  void take(const StackRound& round);
  void end(SubjectId thread) { states_.erase(thread); }
  void clear() { states_.clear(); }

  // The stack ids are those of table().
  const std::map<SubjectId, ThreadState>& states() const { return states_; }
  const StackTable& table() const { return table_; }

 private:
  void drop_old_stacks();

  std::map<SubjectId, ThreadState> states_;
  StackTable table_;
  StackCopier copier_;
  std::size_t stacks_kept_ = 0;
};

}  // namespace rv
