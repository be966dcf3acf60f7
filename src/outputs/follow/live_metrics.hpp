#pragma once

#include <optional>

#include "os/clock.hpp"
#include "outputs/follow/followed_attempt.hpp"
#include "outputs/follow/host_claim.hpp"
#include "outputs/monitoring/exporter.hpp"
#include "outputs/monitoring/snapshot_builder.hpp"

namespace rv {

// Keeps Prometheus and OTLP current. One follower exports for all the tasks on its host, and the
// others that were asked to export stand by. A failure is a warning.
class LiveMetrics {
 public:
  LiveMetrics(const FollowedAttempt& attempt, const monitoring::Options& options)
      : attempt_(attempt),
        options_(options),
        claim_(attempt.own().recording().path, "export"),
        due_(options_.has_any() ? 0 : kForever) {}

  LiveMetrics(const LiveMetrics&) = delete;
  LiveMetrics& operator=(const LiveMetrics&) = delete;
  // Waits up to a second for the last push.
  ~LiveMetrics() { stop(); }

  // Starts to export if no other follower on this host does.
  void try_to_start() {
    if (exporter_ || monotonic_now() < due_) return;
    if (!claim_.try_take()) {
      due_ = monotonic_now() + kSecond;
      return;
    }
    try {
      exporter_.emplace(options_, /*is_takeover=*/!claim_.is_first_holder());
    } catch (const std::exception& error) {
      give_up(error);
    }
  }

  bool is_exporting() const { return exporter_.has_value(); }

  // The host's recordings must be up to date.
  void update(bool is_last) {
    if (!exporter_ || (!is_last && monotonic_now() < due_)) return;
    try {
      if (is_last) return exporter_->finish(exporter_->pushes() ? take_snapshot(true) : nullptr);
      const monitoring::SharedSnapshot snapshot = take_snapshot(false);
      if (snapshot) exporter_->publish(snapshot);
      due_ = monotonic_now() + (snapshot ? exporter_->period() : monitoring::kShortestPeriod);
    } catch (const std::exception& error) {
      give_up(error);
    }
  }

  // When it next has something to do.
  Nanos due() const { return due_; }

 private:
  monitoring::SharedSnapshot take_snapshot(bool is_last) {
    const FollowedAttempt::Recordings& tasks = attempt_.on_host();
    if (run_.recordings.size() != tasks.size()) {
      Attempt on_host{attempt_.own().recording().path.attempt};
      for (const LiveRecording* task : tasks) on_host.recordings.push_back(task->recording().path);
      run_ = open_run(on_host);
    }
    std::vector<monitoring::SnapshotBuilder::Input> inputs;
    for (const Recording& recording : run_.recordings) {
      const LiveRecording& task = *tasks[recording.index];
      inputs.push_back({{recording, task.outline(), task.fold()}, task.state()});
    }
    return builder_.build(run_, inputs, is_last);
  }

  void give_up(const std::exception& error) {
    monitoring::warn_of_stopped_export(error);
    due_ = kForever;
    stop();
  }

  void stop() {
    // The port and the file must be free before the next follower takes them.
    exporter_.reset();
    claim_.release();
  }

  const FollowedAttempt& attempt_;
  const monitoring::Options& options_;
  HostClaim claim_;
  Nanos due_;
  Run run_;  // The part of the attempt that is on this host.
  monitoring::SnapshotBuilder builder_;
  std::optional<monitoring::Exporter> exporter_;
};

}  // namespace rv
