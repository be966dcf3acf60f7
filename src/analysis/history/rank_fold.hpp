#pragma once

#include <map>

#include "analysis/history/rank_history.hpp"
#include "analysis/rank_subjects.hpp"

namespace rv {

// Adds one recording's samples to the ranks' history. StackFold adds the time spent waiting.
class RankFold : public RecordingSink {
 public:
  RankFold(const Recording& recording, const std::vector<RankSubjects>& ranks,
           RankHistory& history);

  void header(const RunHeader& header) override { interval_ = header.interval; }
  void chunk(const ClockPair& start) override { chunk_start_ = start.monotonic; }
  void rollup(const Rollup& rollup) override;
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;

 private:
  struct Term {
    Metric metric;
    std::optional<double> latest;
  };

  // One figure of one rank.
  struct Sum {
    RankHistory::Figure figure;
    std::size_t row = 0;
    std::vector<Term*> terms;
  };

  void add_latest(Nanos from, Nanos to);

  Nanos origin_;
  RankHistory& history_;
  Nanos interval_ = 0;
  Nanos chunk_start_ = 0;
  std::multimap<SubjectId, Term> terms_;
  std::vector<Sum> sums_;
};

}  // namespace rv
