#pragma once

#include "analysis/pipeline/summary.hpp"
#include "analysis/series/live_state.hpp"
#include "os/throttle.hpp"
#include "outputs/monitoring/labels.hpp"
#include "outputs/monitoring/series_table.hpp"

namespace rv::monitoring {

// Turns what a run has recorded on one host into series.
class SnapshotBuilder {
 public:
  struct Input : FoldedRecording {
    const LiveState& state;
  };

  // `inputs` are the recordings of `run`, and each keeps its place from one call to the next.
  // Returns null until there is a sample. The last snapshot has only totals and findings.
  SharedSnapshot build(const Run& run, const std::vector<Input>& inputs, bool is_last);

 private:
  struct Task : Input {
    bool is_running;
    std::map<SubjectId, RoleAndRank> roles;
  };

  void add_run(const Run& run, const std::vector<Task>& tasks);
  std::optional<Labels> labels_of(const Task& task, const Subject& subject);
  std::optional<Labels> labels_of_process(const Task& task, SubjectId id);
  void add_subject(const Task& task, const SubjectRollup& subject, const Labels& labels);
  std::optional<double> current_value(const Task& task, SubjectId subject, Metric metric) const;

  BoundedLabels labels_;
  SeriesTable table_;
  Summary summary_;  // On a long run it is renewed less often than the series.
  Throttle summary_throttle_{100};
  bool has_several_tasks_ = false;
  std::string run_name_;
  Nanos previous_wall_ = 0;
};

}  // namespace rv::monitoring
