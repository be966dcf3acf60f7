#pragma once

#include <functional>
#include <map>
#include <optional>

#include "model/records.hpp"
#include "model/run.hpp"

namespace rv {

// Passes records on, and notices when torchrun starts its ranks anew. That is told before the first
// new rank is described, with the status of the first of the old ones to fail.
class RestartWatch : public RecordSink {
 public:
  using Restarted = std::function<void(Nanos time, const Exit& cause)>;

  RestartWatch(const RunHeader& header, RecordSink& next, Restarted restarted)
      : root_rank_(rank_in(header.environment)), next_(next), restarted_(std::move(restarted)) {}

  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override { next_.sample(sample); }
  void stacks(const StackRound& round) override { next_.stacks(round); }
  void event(const Event& event) override { next_.event(event); }

 private:
  struct Worker {
    int rank = 0;
    bool has_ended = false;
  };

  void follow_worker(const Subject& subject, const ProcessInfo& process);

  std::optional<Rank> root_rank_;
  RecordSink& next_;
  Restarted restarted_;
  SubjectId launcher_ = kNoSubject;
  std::map<SubjectId, Worker> workers_;  // Of the present attempt.
  Nanos workers_began_ = 0;
  Exit cause_;
};

}  // namespace rv
