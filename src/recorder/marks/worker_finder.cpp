#include "recorder/marks/worker_finder.hpp"

#include "model/loader_workers.hpp"

namespace rv {

void WorkerFinder::describe(const Subject& subject) {
  if (const auto* holder = subject.as<GpuProcessInfo>()) {
    const auto process = living_.find(holder->process);
    if (process != living_.end()) process->second.has_used_gpu = true;
  } else if (subject.ended) {
    living_.erase(subject.id);
  } else if (const auto* info = subject.as<ProcessInfo>()) {
    Process& process = living_[subject.id];
    process.parent = info->parent;
    process.is_named_worker = names_loader_worker(info->name);
  }
}

bool WorkerFinder::is_worker(SubjectId process) const {
  const auto own = living_.find(process);
  if (own == living_.end()) return false;
  if (own->second.is_named_worker) return true;
  const auto parent = living_.find(own->second.parent);
  return !own->second.has_used_gpu && parent != living_.end() && parent->second.has_used_gpu;
}

}  // namespace rv
