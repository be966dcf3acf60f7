#include "probes/linux/processes/thread_survey.hpp"

#include <string>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/file.hpp"

namespace rv {

std::vector<int> ThreadSurvey::update(int pid, Nanos now, bool all_children) {
  const std::string folder = format("/proc/{}/task/", pid);
  const auto names = list_directory(folder);
  if (!names) return {};

  std::vector<int> children;
  std::unordered_map<int, Schedstat> threads;
  Nanos waited = 0;
  cpu_set_t allowed{};
  for (const std::string& name : *names) {
    const int tid = parse_integer<int>(name).value_or(pid);
    if (cpu_set_t own; sched_getaffinity(tid, sizeof own, &own) == 0) {
      CPU_OR(&allowed, &allowed, &own);
    }
    const std::string thread_folder = folder + name;
    const auto current = parse_schedstat(read_file(thread_folder + "/schedstat").value_or(""));
    const Schedstat before = threads_[tid];
    if (current) {
      threads[tid] = *current;
      waited += std::max<Nanos>(current->waiting - before.waiting, 0);
    }
    if (all_children || !current || current->running != before.running) {
      const auto found = parse_pids(read_file(thread_folder + "/children").value_or(""));
      children.insert(children.end(), found.begin(), found.end());
    }
  }

  if (CPU_COUNT(&allowed) > 0) allowed_cpus_ = allowed;
  if (!threads.empty()) wait_time_ = wait_time_.value_or(0) + waited;
  if (updated_ && now - *updated_ >= 50 * kMillisecond) {
    waiting_threads_ =
        std::min<double>(static_cast<double>(waited) / (now - *updated_), names->size());
  }
  updated_ = now;
  threads_ = std::move(threads);
  return children;
}

void ThreadSurvey::note_idle(Nanos now) {
  waiting_threads_ = 0;
  updated_ = now;
}

}  // namespace rv
