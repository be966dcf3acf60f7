#include "outputs/folded.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "outputs/stack_labels.hpp"

namespace rv {
namespace {

// The format has no quoting, so its separator is escaped as a control character is.
std::string cell(std::string_view text) {
  std::string safe;
  for (const char one : printable(text)) {
    if (one == ';') {
      safe += "\\x3b";
    } else {
      safe += one;
    }
  }
  return safe;
}

}  // namespace

void write_folded(const RunProfile& profile, OutputFile& out) {
  for (const MergedThreads& threads : merge_alike(profile)) {
    const std::string root = format("{};{}", cell(threads.process), cell(threads.thread));
    for (const auto& [stack, spent] : threads.stacks) {
      out.write(root);
      for (const Frame& frame : profile.table.frames(stack)) {
        const Function& function = profile.table.function(frame.function);
        out.write(";" +
                  cell(format("{} ({})", function.name, show_place(function.file, frame.line))));
      }
      out.write(format(" {}\n", std::max<Nanos>(spent.time / kMicrosecond, 1)));
    }
  }
}

}  // namespace rv
