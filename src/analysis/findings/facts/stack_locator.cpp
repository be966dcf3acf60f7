#include "analysis/findings/facts/stack_locator.hpp"

#include <algorithm>

namespace rv::findings {

std::optional<CodeLocation> StackLocator::locate(StackId stack) const {
  if (stack == kEmptyStack) return std::nullopt;
  const auto line_at = [&](StackId id) {
    const Frame& frame = table_.frame(id);
    const Function& function = table_.function(frame.function);
    return SourceLine{function.name, function.file, frame.line, ends_in_user_code(id)};
  };
  CodeLocation location{line_at(code_->responsible(stack))};
  for (const StackId inherited = code_->inherited(stack); stack != inherited;
       stack = table_.frame(stack).caller) {
    location.stack.push_back(line_at(stack));
  }
  std::ranges::reverse(location.stack);
  return location;
}

}  // namespace rv::findings
