#pragma once

#include <map>
#include <utility>
#include <vector>

#include "analysis/series/series.hpp"
#include "model/rollup.hpp"

namespace rv {

// Folds a recording into the few series that findings read. All are cut into the same slices of
// time, which widen as the run grows so that their number stays bounded.
class Timeline : public RecordSink {
 public:
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void add(const Rollup& chunk);

  // Has a point for each slice in which the metric was measured, with that slice's begin and end.
  Series series(SubjectId subject, Metric metric) const;

 private:
  using Key = std::pair<SubjectId, Metric>;

  // One point of every series. Storing their times once saves memory with thousands of processes.
  struct Slice {
    Nanos begin = 0;
    Nanos end = 0;
    std::vector<std::pair<Key, Aggregate>> values;  // Sorted.

    void merge(const Slice& later);
    void drop_brief_values();
  };

  void extend(const Slice& piece);

  std::map<Key, double> latest_;
  std::vector<Slice> slices_;
  Slice tick_;  // Reused, to spare an allocation at each sample.
  Nanos width_ = 200 * kMillisecond;
};

}  // namespace rv
