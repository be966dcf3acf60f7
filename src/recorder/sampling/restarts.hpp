#pragma once

#include <functional>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "model/records.hpp"
#include "model/run.hpp"

namespace rv {

// Passes records on, and detects when torchrun restarts its ranks. The restart is reported at the
// end of the tick, once the old ranks' exit statuses are known. The new ranks' records are held
// back until then.
class RestartDetector : public RecordSink {
 public:
  using Restarted = std::function<void(Nanos time, const Exit& cause)>;

  RestartDetector(const RunHeader& header, RecordSink& next, Restarted restarted)
      : root_rank_(rank_in(header.environment)), next_(next), restarted_(std::move(restarted)) {}

  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override { next_.stacks(round); }
  void event(const Event& event) override { next_.event(event); }

 private:
  bool is_restarted_rank(const Subject& subject, const ProcessInfo& process) const;
  void follow_worker(const Subject& subject, const ProcessInfo& process);
  bool must_wait(SubjectId subject) const { return first_new_ && subject >= *first_new_; }

  std::optional<Rank> root_rank_;
  RecordSink& next_;
  Restarted restarted_;
  SubjectId launcher_ = kNoSubject;
  std::map<SubjectId, int> workers_;  // The current attempt's workers, with their ranks.
  Nanos workers_began_ = 0;
  Exit cause_;
  std::optional<SubjectId> first_new_;
  std::vector<std::variant<Subject, Sample>> waiting_;
};

}  // namespace rv
