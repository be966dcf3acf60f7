#pragma once

#include <optional>
#include <string>

#include "analysis/findings/finding.hpp"
#include "analysis/user_code.hpp"

namespace rv::findings {

// A table of stacks, and the words and evidence for them.
class StackBook {
 public:
  StackBook() = default;
  StackBook(const StackBook&) = delete;
  StackBook& operator=(const StackBook&) = delete;

  const StackTable& table() const { return table_; }
  const UserCode& code() const { return *code_; }

  // "`save_checkpoint` (train.py:88)"
  std::string show(StackId stack) const;
  // Adds the function, file and line of the stack's innermost frame of the user's own.
  void locate(Evidence& evidence, StackId stack) const;
  void add_stack(Evidence& evidence, StackId stack) const;

 protected:
  StackId take(const StackTable& from, StackId stack) { return copier_.copy(from, stack, table_); }
  // Once every stack is taken.
  void close() { code_.emplace(table_); }

 private:
  StackTable table_;
  StackCopier copier_;
  std::optional<UserCode> code_;
};

}  // namespace rv::findings
