#pragma once

#include <future>
#include <memory>

#include "outputs/monitoring/options.hpp"
#include "outputs/monitoring/snapshot.hpp"

namespace rv::monitoring {

inline constexpr Nanos kShortestPeriod = 100 * kMillisecond;

class OtlpPusher;

// Sends snapshots to Prometheus and to OTLP, each from a thread of its own, so that no call waits
// for the network or a disk. Failures are warnings.
class Exporter {
 public:
  // `is_takeover` says that another exporter has sent this run's totals up to about now.
  Exporter(const Options& options, bool is_takeover);
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;
  // Waits for the threads until a second after finish(). One that is stuck ends with the process.
  ~Exporter();

  // How often it wants a snapshot.
  Nanos period() const { return period_; }
  bool pushes() const { return pusher_ != nullptr; }

  void publish(SharedSnapshot snapshot) { feed_->publish(std::move(snapshot)); }
  // Only OTLP uses `last`, which may be null.
  void finish(SharedSnapshot last);

 private:
  // The threads share these, since they may outlive the exporter.
  std::shared_ptr<SnapshotFeed> feed_ = std::make_shared<SnapshotFeed>();
  std::shared_ptr<OtlpPusher> pusher_;
  std::future<void> prometheus_thread_;
  std::future<void> otlp_thread_;
  Nanos period_ = kSecond;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
};

void warn_of_stopped_export(const std::exception& error);

}  // namespace rv::monitoring
