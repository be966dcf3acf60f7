#pragma once

#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "model/rollup.hpp"

namespace rv::findings {

// The few figures whose course matters to a rule, in a bounded number of slices that widen as the
// run grows.
class Timeline : public RecordSink {
 public:
  struct Level {
    double min = 0;
    double max = 0;
    double mean = 0;
    Nanos weight = 0;

    void merge(const Level& later);
  };
  using Key = std::pair<SubjectId, Metric>;

  struct Slice {
    Nanos begin = 0;
    Nanos end = 0;
    std::vector<std::pair<Key, Level>> levels;  // Sorted.

    const Level* find(SubjectId subject, Metric metric) const;
    std::optional<double> mean(SubjectId subject, Metric metric) const;
  };

  // When a condition held: from `begin` to `end`, for `time` in all.
  struct Stretch {
    Nanos begin = 0;
    Nanos end = 0;
    Nanos time = 0;
    double mean = 0;  // Of the measure, over that time.
  };
  using Measure = std::function<std::optional<double>(const Slice&)>;

  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void add(const Rollup& chunk);

  const std::vector<Slice>& slices() const { return slices_; }
  Stretch when_at_least(double threshold, const Measure& measure) const;

 private:
  void extend(const Slice& piece);

  std::map<Key, double> latest_;
  std::vector<Slice> slices_;
  Slice tick_;
  Nanos width_ = 200 * kMillisecond;
};

}  // namespace rv::findings
