#include "outputs/monitoring/exporter.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "model/format.hpp"
#include "os/warn.hpp"
#include "outputs/monitoring/otlp/pusher.hpp"
#include "outputs/monitoring/prometheus/metrics_server.hpp"
#include "outputs/monitoring/prometheus/text_file.hpp"

namespace rv::monitoring {
namespace {

// The supervisor gives the follower 1.6 s, of which the recorder's own ending may take a part.
constexpr std::chrono::seconds kTimeForLastPush(1);

// Unlike that of std::async, this future does not wait for the thread when it is destroyed.
std::future<void> start_detached(std::function<void()> work) {
  std::packaged_task<void()> task(std::move(work));
  std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  return done;
}

void export_to_prometheus(const Options& options, const SnapshotFeed& feed) {
  try {
    std::optional<MetricsServer> server;
    std::optional<TextFile> file;
    if (options.prometheus) server.emplace(*options.prometheus, feed);
    if (!options.prometheus_file.empty()) file.emplace(options.prometheus_file);
    for (auto snapshot = feed.await_new(nullptr); snapshot; snapshot = feed.await_new(snapshot)) {
      if (server) server->try_to_listen();
      if (file) file->write(*snapshot);
    }
  } catch (const std::exception& error) {
    warn_of_stopped_export(error);
  }
}

}  // namespace

Exporter::Exporter(const Options& options, bool is_takeover) {
  if (options.otlp) {
    OtlpSettings settings = read_otlp_settings(*options.otlp, std::getenv);
    for (const std::string& problem : settings.problems) warn(problem);
    if (settings.is_enabled) {
      period_ = std::clamp(settings.interval, kShortestPeriod, period_);
      pusher_ = std::make_shared<OtlpPusher>(std::move(settings), is_takeover);
      otlp_thread_ = start_detached([pusher = pusher_, feed = feed_] { pusher->run(*feed); });
    }
  }
  prometheus_thread_ =
      start_detached([options, feed = feed_] { export_to_prometheus(options, *feed); });
}

Exporter::~Exporter() {
  if (!deadline_) finish(nullptr);
  prometheus_thread_.wait_until(*deadline_);
  if (pusher_ && otlp_thread_.wait_until(*deadline_) == std::future_status::timeout)
    pusher_->warn_once("it did not answer before the run ended");
}

void Exporter::finish(SharedSnapshot last) {
  deadline_ = std::chrono::steady_clock::now() + kTimeForLastPush;
  feed_->close(std::move(last));
}

void warn_of_stopped_export(const std::exception& error) {
  warn(format("metrics are no longer exported: {}. The job is not affected.", error.what()));
}

}  // namespace rv::monitoring
