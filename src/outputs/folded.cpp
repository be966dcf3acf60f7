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

std::string root_of(const ThreadIdentity& thread, bool with_host) {
  // A loader starts new workers each epoch, which would cut a flame graph into slivers.
  const std::string process = thread.role == Role::LoaderWorker ? kind_of_process(thread)
                                                                : process_label(thread, with_host);
  return format("{};{}", cell(process), cell(thread_label(thread)));
}

}  // namespace

void write_folded(const RunProfile& profile, OutputFile& out) {
  std::map<std::string, std::map<StackId, Nanos>> roots;
  for (const auto& [thread, stacks] : profile.threads) {
    auto& times = roots[root_of(thread, profile.has_several_hosts)];
    for (const auto& [stack, spent] : stacks) times[stack] += spent.time;
  }
  for (const auto& [root, times] : roots) {
    for (const auto& [stack, time] : times) {
      out.write(root);
      for (const Frame& frame : profile.table.frames(stack)) {
        const Function& function = profile.table.function(frame.function);
        out.write(";" +
                  cell(format("{} ({})", function.name, show_place(function.file, frame.line))));
      }
      out.write(format(" {}\n", std::max<Nanos>(time / kMicrosecond, 1)));
    }
  }
}

}  // namespace rv
