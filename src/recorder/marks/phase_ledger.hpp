#pragma once

#include <map>
#include <string>

#include "model/records.hpp"
#include "recorder/marks/board_reader.hpp"
#include "recorder/marks/latest_figures.hpp"

namespace rv {

// Keeps a subject for each phase, and gives it the job's figures for the part of each tick in which
// it was open.
class PhaseLedger {
 public:
  explicit PhaseLedger(SubjectIds& ids) : ids_(ids) {}

  // Call for each process. False if the job has too many names to take this one.
  bool add(const PhaseProgress& progress, Nanos now, RecordSink& sink);
  // Call on every tick from the one before the first phase, once all its figures are in.
  void close_tick(const LatestFigures& latest, RecordSink& sink);

 private:
  struct Account {
    SubjectId subject = kNoSubject;
    std::int64_t begun = 0;
    Nanos time = 0;
    std::map<Metric, double> shares;  // Of the job's counters.
    // In this tick. Ranks run side by side, so the overlap is the most of any one process.
    std::optional<Nanos> overlap;
    bool is_open = false;
    bool was_open = false;
  };

  void record(Account& account, const Sample& job, const Readings& now, RecordSink& sink) const;

  SubjectIds& ids_;
  std::map<std::string, Account> accounts_;
  Readings before_;
};

}  // namespace rv
