#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/records.hpp"
#include "recorder/marks/marks_reader.hpp"

namespace rv {

// Tags each thread's stack samples with the phases that it has open.
class ThreadPhases {
 public:
  explicit ThreadPhases(SubjectIds& ids) : ids_(ids) {}

  void describe(const Subject& subject);
  // Passes the round on. A thread whose phases have changed is listed even if its stack has not.
  void tag(const StackRound& round, const OpenPhases& open, RecordSink& sink);
  bool has_had_phase(int tid) const { return with_phases_.contains(tid); }

 private:
  struct Thread {
    int tid = 0;
    ThreadState state;  // Its `thread` is kNoSubject until the first sample.
    bool has_changed = false;
  };

  SubjectId id_of(const std::vector<std::string>& names, Nanos now, RecordSink& sink);

  SubjectIds& ids_;
  std::map<SubjectId, Thread> threads_;
  std::set<int> with_phases_;
  std::map<std::vector<std::string>, SubjectId> sets_;
  std::vector<ThreadState> changed_;
};

}  // namespace rv
