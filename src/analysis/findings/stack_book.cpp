#include "analysis/findings/stack_book.hpp"

#include <algorithm>

#include "analysis/python_paths.hpp"
#include "model/format.hpp"

namespace rv::findings {
namespace {

void add_frame(Evidence& evidence, const StackTable& table, const Frame& frame) {
  evidence.set("function", table.function(frame.function).name);
  evidence.set("file", table.function(frame.function).file);
  evidence.set("line", frame.line);
}

}  // namespace

std::string StackBook::show(StackId stack) const {
  const Frame& frame = table_.frame(code_->responsible(stack));
  const Function& function = table_.function(frame.function);
  std::string_view file = import_path(function.file);
  if (file == function.file) file = file.substr(file.rfind('/') + 1);
  if (function.name == "<module>") return format("the top level of {}:{}", file, frame.line);
  return format("`{}` ({}:{})", function.name, file, frame.line);
}

void StackBook::locate(Evidence& evidence, StackId stack) const {
  if (stack != kEmptyStack) add_frame(evidence, table_, table_.frame(code_->responsible(stack)));
}

void StackBook::add_stack(Evidence& evidence, StackId stack) const {
  if (stack == kEmptyStack) return;
  locate(evidence, stack);
  std::vector<Evidence> frames;
  for (const StackId inherited = code_->inherited(stack); stack != inherited;
       stack = table_.frame(stack).caller) {
    add_frame(frames.emplace_back(), table_, table_.frame(stack));
    frames.back().set("user_code", code_->innermost(stack) == stack);
  }
  std::ranges::reverse(frames);
  evidence.set("stack", frames);
}

}  // namespace rv::findings
