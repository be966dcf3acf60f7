#pragma once

#include <map>
#include <string>

#include "model/records.hpp"
#include "recorder/marks/latest_figures.hpp"
#include "recorder/marks/marks_reader.hpp"

namespace rv {

// Keeps a subject for each phase. A phase gets the job's figures for the part of each tick in which
// it was open.
class PhaseTracker {
 public:
  explicit PhaseTracker(SubjectIds& ids) : ids_(ids) {}

  // Call for each process. False if the job has too many names to take this one.
  bool add(const PhaseProgress& progress, Nanos now, RecordSink& sink);
  // Call at the end of every tick, starting with the tick before the first phase.
  void close_tick(const LatestFigures& latest, RecordSink& sink);

 private:
  struct PhaseTotals {
    SubjectId subject = kNoSubject;
    std::int64_t begun = 0;
    Nanos time = 0;
    std::map<Metric, double> shares;  // The phase's part of each of the job's counters.
    // How long the phase was open in this tick. Ranks run in parallel, so this is the longest time
    // in any one process, not their sum.
    std::optional<Nanos> overlap;
    bool is_open = false;
    bool was_open = false;
  };

  void record(PhaseTotals& totals, const Sample& job, const Readings& now, RecordSink& sink) const;

  SubjectIds& ids_;
  std::map<std::string, PhaseTotals> phases_;
  Readings before_;
};

}  // namespace rv
