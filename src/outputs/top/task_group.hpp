#pragma once

#include <vector>

#include "analysis/pipeline/live_run.hpp"

namespace rv::top {

// Combines the readings of the tasks on one host, or on all hosts.
class TaskGroup {
 public:
  // The subjects whose readings make up one figure.
  struct Inputs {
    Metric metric = Metric::CpuCores;
    std::vector<SubjectRef> parts;
    Combine rule = find_metric(metric)->combine;
  };

  // With no `host`, it has the tasks of all hosts.
  explicit TaskGroup(const LiveRun& run, const HostSummary* host = nullptr);

  const std::vector<const HostSummary*>& hosts() const { return hosts_; }
  const std::vector<const LiveRecording*>& tasks() const { return tasks_; }
  const Figures& figures() const { return figures_; }
  bool is_over() const { return is_over_; }

  // The time that sparklines show, counted from the start of the attempt.
  Window drawn() const;

  // The metric must be one of the job, its cgroups or the hosts.
  Inputs inputs(Metric metric) const;
  // Returns the latest reading. Once the run is over, it is the peak of a size, or else the mean.
  std::optional<double> value(const Inputs& inputs) const;
  std::optional<double> peak(const Inputs& inputs) const;
  // Includes tasks that have ended, which is right for a limit.
  std::optional<double> last(const Inputs& inputs) const;
  // Returns a value for each column of a sparkline, or none if the metric is not drawn.
  std::vector<std::optional<double>> graph(const Inputs& inputs, std::size_t count) const;

 private:
  template <class Read>
  std::optional<double> combined(const Inputs& inputs, Read read) const;

  const LiveRun& run_;
  std::vector<const HostSummary*> hosts_;
  const Figures& figures_;
  std::vector<const LiveRecording*> tasks_;
  Window covered_{kForever, 0};
  bool is_over_ = true;
  bool is_silent_ = false;  // All recordings stop short, so their last readings are shown.
};

// Returns false for a task that has ended, or whose recording stopped well before the job's others.
bool is_reporting(const LiveRun& run, const LiveRecording& task);

// Cuts a stretch of a series into `count` columns. Each has the peak of a size, since peaks are
// what end a job, or else the mean. A column with no readings is empty.
std::vector<std::optional<double>> columns_of(const Series& series, Metric metric, Window stretch,
                                              std::size_t count);

}  // namespace rv::top
