#include "outputs/stack_labels.hpp"

#include "model/format.hpp"

namespace rv {

std::string kind_of_process(const ThreadIdentity& thread) {
  const std::string_view kind = thread.role ? name_of(*thread.role) : thread.process;
  return thread.rank ? format("{}, rank {}", kind, *thread.rank) : std::string(kind);
}

std::string process_label(const ThreadIdentity& thread, bool with_host) {
  return format("{} (pid {}{})", kind_of_process(thread), thread.pid,
                with_host ? " on " + thread.host : "");
}

std::string thread_label(const ThreadIdentity& thread) {
  return thread.name.empty() ? format("thread {}", thread.tid) : thread.name;
}

std::string show_place(std::string_view file, int line) {
  return line > 0 ? format("{}:{}", file, line) : std::string(file);
}

}  // namespace rv
