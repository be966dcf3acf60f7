#include "probes/linux/processes/thread_stats.hpp"

#include <string>

#include "model/format.hpp"
#include "model/text.hpp"
#include "os/file.hpp"

namespace rv {
namespace {

std::string thread_path(int pid, int tid, std::string_view name) {
  return format("/proc/{}/task/{}/{}", pid, tid, name);
}

}  // namespace

ThreadStats::ThreadStats(int pid)
    : pid_(pid),
      schedstat_(thread_path(pid, pid, "schedstat")),
      children_(thread_path(pid, pid, "children")) {}

std::vector<int> ThreadStats::list_threads(int thread_count) const {
  if (thread_count == 1) return {pid_};
  std::vector<int> tids;
  if (const auto names = list_directory(format("/proc/{}/task", pid_))) {
    for (const std::string& name : *names) tids.push_back(parse_integer<int>(name).value_or(pid_));
  }
  return tids;
}

std::string ThreadStats::read(int tid, std::string_view name, ProcFile& of_first_thread) const {
  if (tid == pid_) return std::string(of_first_thread.read().value_or(""));
  return read_file(thread_path(pid_, tid, name)).value_or("");
}

std::vector<int> ThreadStats::update(Nanos now, int thread_count, bool all_children) {
  const std::vector<int> tids = list_threads(thread_count);
  if (tids.empty()) return {};

  std::vector<int> children;
  std::unordered_map<int, Schedstat> threads;
  Nanos waited = 0;
  cpu_set_t allowed{};
  for (const int tid : tids) {
    if (cpu_set_t own; sched_getaffinity(tid, sizeof own, &own) == 0) {
      CPU_OR(&allowed, &allowed, &own);
    }
    const auto current = parse_schedstat(read(tid, "schedstat", schedstat_));
    const Schedstat before = threads_[tid];
    if (current) {
      threads[tid] = *current;
      waited += std::max<Nanos>(current->waiting - before.waiting, 0);
    }
    if (all_children || !current || current->running != before.running) {
      const auto found = parse_pids(read(tid, "children", children_));
      children.insert(children.end(), found.begin(), found.end());
    }
  }

  if (CPU_COUNT(&allowed) > 0) allowed_cpus_ = allowed;
  if (threads.empty()) return children;
  wait_time_ = wait_time_.value_or(0) + waited;
  if (updated_ && now - *updated_ >= 50 * kMillisecond) {
    waiting_threads_ =
        std::min<double>(static_cast<double>(waited) / (now - *updated_), tids.size());
  }
  updated_ = now;
  threads_ = std::move(threads);
  return children;
}

void ThreadStats::note_idle(Nanos now) {
  waiting_threads_ = 0;
  updated_ = now;
}

}  // namespace rv
