#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/history/series.hpp"
#include "analysis/run.hpp"

namespace rv {

// One gauge of one subject. Two kinds name no subject, and draw on every host: StepTime, and
// PhaseTime with a phase's name, which gives a slot the seconds in that phase as its weight.
struct Source {
  Metric metric = Metric::CpuCores;
  std::string host;
  SubjectId subject = kNoSubject;
  std::string phase;
};

// The sources of one series. Of several, it has the mean, the least and the greatest.
using Sources = std::vector<Source>;

// Adds one recording to the series that draw on it.
class SeriesFold : public RecordingSink {
 public:
  // `series` has an entry for each of `wanted`.
  SeriesFold(const Recording& recording, std::span<const Sources> wanted, std::span<Series> series);

  void header(const RunHeader& header) override { interval_ = header.interval; }
  void chunk(const ClockPair& start) override { chunk_start_ = start.monotonic; }
  void rollup(const Rollup& rollup) override;
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;

 private:
  struct Feed {
    Metric metric;
    Series* series;
    // Steps are counted at once, but their times follow in a batch about once a second.
    Nanos first_counted = 0;
    Nanos last_counted = 0;
    bool has_times = true;
  };

  void add_rollup(const Feed& feed, const SubjectRollup& subject) const;
  void add_sample(Feed& feed, const Sample& sample, double value) const;
  void add(const Feed& feed, Series::Stretch stretch) const;

  Nanos origin_;
  Nanos interval_ = 0;
  Nanos chunk_start_ = 0;
  Series* steps_ = nullptr;
  std::map<std::string, Series*> phases_;
  std::map<SubjectId, std::vector<Feed>> feeds_;
};

}  // namespace rv
