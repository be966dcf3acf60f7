#pragma once

#include <memory>

#include "outputs/fleet/labeller.hpp"
#include "outputs/fleet/local_recordings.hpp"
#include "outputs/fleet/series_table.hpp"

namespace rv::fleet {

// Turns what a run has recorded on this host into series.
class Gatherer {
 public:
  explicit Gatherer(RecordingPath own) : local_(std::move(own)) {}

  // Null until there is a sample. The last has only totals and findings. Throws Error.
  std::shared_ptr<const Snapshot> gather(bool is_last);

 private:
  struct Part {
    std::size_t number;
    const LiveRecording& live;
    bool is_running;
    std::map<SubjectId, Role> roles;
    std::map<SubjectId, int> ranks;
  };

  void add_run(const std::vector<Part>& parts);
  std::optional<Labels> labels_of(const Part& part, const Subject& subject);
  std::optional<Labels> labels_of_process(const Part& part, SubjectId id);
  void add_subject(const Part& part, const SubjectRollup& subject, const Labels& labels);
  std::optional<double> level_of(const Part& part, SubjectId subject, Metric metric) const;

  LocalRecordings local_;
  Labeller labeller_;
  SeriesTable table_;
  std::string run_name_;
  Nanos previous_wall_ = 0;
};

}  // namespace rv::fleet
