#pragma once

#include <functional>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "model/records.hpp"
#include "model/run.hpp"

namespace rv {

// Passes records on, and notices when torchrun starts its ranks anew. That is told at the end of
// the tick, once the old ranks' statuses are known, and the new ranks' records wait until then.
class RestartWatch : public RecordSink {
 public:
  using Restarted = std::function<void(Nanos time, const Exit& cause)>;

  RestartWatch(const RunHeader& header, RecordSink& next, Restarted restarted)
      : root_rank_(rank_in(header.environment)), next_(next), restarted_(std::move(restarted)) {}

  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override { next_.stacks(round); }
  void event(const Event& event) override { next_.event(event); }

 private:
  bool is_successor(const Subject& subject, const ProcessInfo& process) const;
  void follow_worker(const Subject& subject, const ProcessInfo& process);
  bool must_wait(SubjectId subject) const { return first_new_ && subject >= *first_new_; }

  std::optional<Rank> root_rank_;
  RecordSink& next_;
  Restarted restarted_;
  SubjectId launcher_ = kNoSubject;
  std::map<SubjectId, int> workers_;  // Those of the present attempt, with their ranks.
  Nanos workers_began_ = 0;
  Exit cause_;
  std::optional<SubjectId> first_new_;
  std::vector<std::variant<Subject, Sample>> waiting_;
};

}  // namespace rv
