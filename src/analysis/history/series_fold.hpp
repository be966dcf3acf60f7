#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/history/series.hpp"
#include "analysis/summary.hpp"

namespace rv {

// One gauge of one subject, or its sum over those of several recordings. Two kinds name no subject,
// and draw on every recording: StepTime, and PhaseTime with a phase's name, which gives a slot the
// seconds in that phase as its weight.
struct Source {
  Metric metric = Metric::CpuCores;
  std::vector<Sighting> parts;
  std::string phase;
  double most = std::numeric_limits<double>::infinity();  // For a sum of limits that overlap.
};

// The sources of one series. Of several, it has the mean, the least and the greatest.
using Sources = std::vector<Source>;

// Adds recordings, one after another, to the series that draw on them.
class SeriesFold : public RecordingSink {
 public:
  // `series` has an entry for each of `wanted`.
  SeriesFold(const TimeGrid& grid, std::span<const Sources> wanted, std::span<Series> series)
      : grid_(grid), wanted_(wanted), series_(series) {}

  void begin(const Recording& recording);
  void end();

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

  struct Sum {
    Series* into;
    Series parts_so_far;
    std::size_t parts_left = 0;
  };

  void add_rollup(const Feed& feed, const SubjectRollup& subject) const;
  void add_sample(Feed& feed, const Sample& sample, double value) const;
  void add(const Feed& feed, Series::Stretch stretch) const;

  TimeGrid grid_;
  std::span<const Sources> wanted_;
  std::span<Series> series_;
  std::map<const Source*, Sum> sums_;

  // Of the recording that is being read.
  std::deque<std::pair<const Source*, Series>> parts_;
  Nanos origin_ = 0;
  Nanos interval_ = 0;
  Nanos chunk_start_ = 0;
  Series* steps_ = nullptr;
  std::map<std::string, Series*> phases_;
  std::map<SubjectId, std::vector<Feed>> feeds_;
};

}  // namespace rv
