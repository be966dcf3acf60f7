#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/pipeline/summary.hpp"
#include "analysis/series/resampler.hpp"

namespace rv {

// One gauge of one subject, or its sum over subjects in several recordings. StepTime and PhaseTime
// name no subject and draw on every recording. For PhaseTime, a point's weight is the seconds that
// were spent in `phase`.
struct Source {
  Metric metric = Metric::CpuCores;
  std::vector<SubjectRef> parts;
  std::string phase;
  double most = std::numeric_limits<double>::infinity();  // A sum is cut off here.
};

// The sources of one series. With several, the series has their mean and their range.
using Sources = std::vector<Source>;

// Returns the time before a sample that it stands for. That is less than its span if the recorder
// was stopped meanwhile.
Nanos measured_span(const Sample& sample, Nanos interval);

// Adds recordings, one after another, to the series that draw on them.
class SeriesFold : public RecordingSink {
 public:
  // `series` has an entry for each of `wanted`.
  SeriesFold(const TimeGrid& grid, std::span<const Sources> wanted, std::span<Resampler> series)
      : grid_(grid), wanted_(wanted), series_(series) {}

  void begin(const Recording& recording);
  void end();

  void header(const RunHeader& header) override { interval_ = header.interval; }
  bool takes_total(Nanos /*begin*/, Nanos /*end*/) const override { return true; }
  void chunk(const ClockPair& start) override { chunk_start_ = start.monotonic; }
  void rollup(const Rollup& rollup) override;
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;

 private:
  struct Input {
    Metric metric;
    Resampler* series;
    // Steps are counted at once, but their times follow in a batch about once a second.
    Nanos first_counted = 0;
    Nanos last_counted = 0;
    bool has_times = true;
  };

  struct Sum {
    Resampler* into;
    Resampler parts_so_far;
    std::size_t parts_left = 0;
  };

  void add_rollup(const Input& input, const SubjectRollup& subject) const;
  void add_sample(Input& input, const Sample& sample, double value) const;
  void add(const Input& input, Series::Point point) const;

  TimeGrid grid_;
  std::span<const Sources> wanted_;
  std::span<Resampler> series_;
  std::map<const Source*, Sum> sums_;

  // The rest belongs to the recording that is being read.
  std::deque<std::pair<const Source*, Resampler>> parts_;
  Nanos origin_ = 0;
  Nanos interval_ = 0;
  Nanos chunk_start_ = 0;
  Resampler* steps_ = nullptr;
  std::map<std::string, Resampler*> phases_;
  std::map<SubjectId, std::vector<Input>> inputs_;
};

}  // namespace rv
