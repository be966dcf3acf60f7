#pragma once

#include <map>

#include "model/subjects.hpp"

namespace rv {

// Tells from the subjects, as they are described, which processes only feed a trainer.
class WorkerFinder {
 public:
  void describe(const Subject& subject);
  // True for a PyTorch loader worker, and for a process without a GPU whose parent has one.
  bool is_worker(SubjectId process) const;

 private:
  struct Process {
    SubjectId parent = kNoSubject;
    bool is_named_worker = false;
    bool has_used_gpu = false;
  };

  std::map<SubjectId, Process> living_;
};

}  // namespace rv
