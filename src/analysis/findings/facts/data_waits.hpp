#pragma once

#include <optional>

#include "analysis/findings/facts/recording_facts.hpp"

namespace rv::findings {

// The work of loading data, wherever it runs.
struct Loading {
  StackTimes work;
  int workers = 0;  // The most that one trainer had at once.
  Nanos on_storage = 0;
};

// How long the trainers' main threads waited for data, and what loaded it.
struct DataWaits {
  ProcessList trainers;
  StackTimes stacks;  // In which they waited.
  Nanos total = 0;    // All of their time, imports aside.
  Nanos waiting = 0;
  Nanos for_results = 0;        // The part of `waiting` that was for a pool or a queue.
  bool has_no_workers = false;  // The trainers mostly loaded the data themselves.
  Loading loading;

  double share() const { return static_cast<double>(waiting) / total; }
};

// Returns nothing unless waiting for data holds the job back.
std::optional<DataWaits> significant_data_waits(const RecordingFacts& run);

}  // namespace rv::findings
