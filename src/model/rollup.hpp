#pragma once

#include <map>
#include <optional>

#include "model/profile.hpp"
#include "model/records.hpp"
#include "model/statistics.hpp"

namespace rv {

// The statistics of one subject over a period. Values are in base units, and empty if never
// measured.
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

// Reduces records to statistics. Each chunk of a recording ends with the rollup of its records.
// Merging those rollups gives the same result as processing all the records.
struct Rollup : RecordSink {
  std::map<SubjectId, SubjectRollup> subjects;
  Profile profile;
  Nanos last_time = 0;  // The time of the latest sample.

  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override { profile.add(round); }

  void merge(const Rollup& later);
  const SubjectRollup* find(SubjectId subject) const;
  // Null if the subject is unknown or of another kind.
  template <class Info>
  const Info* info_of(SubjectId subject) const {
    const SubjectRollup* found = find(subject);
    return found == nullptr ? nullptr : found->subject.as<Info>();
  }
};

}  // namespace rv
