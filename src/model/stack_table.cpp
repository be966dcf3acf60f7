#include "model/stack_table.hpp"

#include <algorithm>
#include <atomic>

namespace rv {

StackTable::StackTable() {
  static std::atomic<std::uint64_t> tables_made;
  identity_ = ++tables_made;
}

std::size_t StackTable::Hash::operator()(const Function& function) const {
  const std::hash<std::string> hash;
  return (hash(function.name) * 31 + hash(function.file)) * 31 + function.first_line;
}

std::size_t StackTable::Hash::operator()(const Frame& frame) const noexcept {
  const std::uint64_t ids = std::uint64_t{frame.caller} << 32 | frame.function;
  return ids * 0x9E3779B97F4A7C15ULL + static_cast<std::uint32_t>(frame.line);
}

FunctionId StackTable::intern(const Function& function) {
  const auto [entry, is_new] = function_ids_.try_emplace(function, functions_.size());
  if (is_new) functions_.push_back(&entry->first);
  return entry->second;
}

StackId StackTable::push(StackId caller, FunctionId function, int line) {
  const Frame frame{caller, function, line};
  const auto [entry, is_new] = stack_ids_.try_emplace(frame, frames_.size() + 1);
  if (is_new) frames_.push_back(frame);
  return entry->second;
}

std::vector<Frame> StackTable::frames(StackId id) const {
  std::vector<Frame> result;
  for (; id != kEmptyStack; id = frame(id).caller) result.push_back(frame(id));
  std::ranges::reverse(result);
  return result;
}

StackId StackCopier::copy(const StackTable& from, StackId stack, StackTable& to) {
  if (from.identity() != from_identity_ || to.identity() != to_identity_) {
    from_identity_ = from.identity();
    to_identity_ = to.identity();
    copied_.clear();
  }
  copied_.resize(from.stack_count() + 1, kEmptyStack);

  path_.clear();
  for (; stack != kEmptyStack && copied_[stack] == kEmptyStack; stack = from.frame(stack).caller) {
    path_.push_back(stack);
  }
  StackId result = copied_[stack];
  for (auto step = path_.rbegin(); step != path_.rend(); ++step) {
    const Frame& frame = from.frame(*step);
    result = to.push(result, to.intern(from.function(frame.function)), frame.line);
    copied_[*step] = result;
  }
  return result;
}

}  // namespace rv
