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

std::vector<MergedThreads> merge_alike(const RunProfile& profile) {
  std::vector<MergedThreads> merged;
  std::map<std::pair<std::string, std::string>, std::size_t> positions;
  for (const auto& [thread, stacks] : profile.threads) {
    const std::pair labels(thread.role == Role::LoaderWorker
                               ? kind_of_process(thread)
                               : process_label(thread, profile.has_several_hosts),
                           thread_label(thread));
    const auto [position, is_new] = positions.try_emplace(labels, merged.size());
    if (is_new) merged.push_back({labels.first, labels.second});
    for (const auto& [stack, spent] : stacks) merged[position->second].stacks[stack] += spent;
  }
  return merged;
}

std::string show_place(std::string_view file, int line) {
  return line > 0 ? format("{}:{}", file, line) : std::string(file);
}

}  // namespace rv
