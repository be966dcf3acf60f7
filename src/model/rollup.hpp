#pragma once

#include <map>
#include <optional>

#include "model/profile.hpp"
#include "model/records.hpp"
#include "model/statistics.hpp"

namespace rv {

// One subject over a stretch of time. Values are in base units, and empty if never measured.
struct SubjectRollup {
  Subject subject;
  std::map<Metric, Statistics> series;

  const Statistics* find(Metric metric) const;
  std::optional<double> last(Metric metric) const;
  std::optional<double> max(Metric metric) const;
  std::optional<double> mean(Metric metric) const;
  std::optional<double> growth(Metric metric) const;

  bool operator==(const SubjectRollup&) const = default;
};

// Folds records into statistics. Each chunk of a recording ends with the rollup of its records,
// and merging those gives what folding all the records would.
struct Rollup : RecordSink {
  std::map<SubjectId, SubjectRollup> subjects;
  Profile profile;
  Nanos last_time = 0;  // Of the latest sample.

  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override { profile.add(round); }

  void merge(const Rollup& later);
  const SubjectRollup* find(SubjectId subject) const;
};

}  // namespace rv
