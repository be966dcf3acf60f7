#pragma once

#include <vector>

#include "analysis/live/live_run.hpp"

namespace rv::top {

// The tasks on some hosts, taken as one.
class TaskGroup {
 public:
  // The readings that make up one figure.
  struct Feed {
    enum class Blend { Sum, Mean, Highest };

    Metric metric = Metric::CpuCores;
    std::vector<Sighting> parts;
    Blend blend = Blend::Sum;
  };

  explicit TaskGroup(const LiveRun& run);
  TaskGroup(const LiveRun& run, const HostSummary& host);

  const std::vector<const HostSummary*>& hosts() const { return hosts_; }
  const std::vector<const LiveRecording*>& tasks() const { return tasks_; }
  const Figures& figures() const { return figures_; }
  bool is_over() const { return is_over_; }

  // These count from the start of the attempt.
  Window covered() const { return covered_; }
  Window drawn() const;

  // Of the job, its cgroups or the hosts.
  Feed feed(Metric metric) const;
  // The latest reading; once the run is over, the peak of a size and the mean of the rest.
  std::optional<double> value(const Feed& feed) const;
  std::optional<double> peak(const Feed& feed) const;
  // Such as a limit, which holds also for a task that has ended.
  std::optional<double> last(const Feed& feed) const;
  // Empty if the figure is not drawn.
  std::vector<std::optional<double>> course(const Feed& feed, Window stretch,
                                            std::size_t count) const;

 private:
  TaskGroup(const LiveRun& run, std::vector<const HostSummary*> hosts, const Figures& figures);

  template <class Read>
  std::optional<double> blend(const Feed& feed, Read read) const;

  const LiveRun& run_;
  std::vector<const HostSummary*> hosts_;
  const Figures& figures_;
  std::vector<const LiveRecording*> tasks_;
  Window covered_{kForever, 0};
  bool is_over_ = true;
  bool is_silent_ = false;  // All have stopped short, so their last moment is shown.
};

// False for a task that has ended, or whose recording stopped well before the job's others.
bool is_present(const LiveRun& run, const LiveRecording& task);

}  // namespace rv::top
