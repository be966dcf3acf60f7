#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>

#include "outputs/fleet/http_client.hpp"
#include "outputs/fleet/snapshot.hpp"

namespace rv::fleet {

// Pushes snapshots over OTLP/HTTP. It has no queue: it holds one request and the latest snapshot,
// whose totals make up for any that were lost. Only its first failure is reported.
class OtlpPusher {
 public:
  using Shared = std::shared_ptr<const Snapshot>;

  explicit OtlpPusher(OtlpSettings settings) : settings_(std::move(settings)) {}

  // Returns once the last push has been tried. The other methods are for other threads.
  void run();

  // `was_reported` says that another exporter has sent the totals up to about this snapshot.
  void publish(Shared snapshot, bool was_reported);
  // `last` is null if there is nothing to add.
  void finish(Shared last);
  void complain(const std::string& cause);

 private:
  // Waits until `time`, and then for a snapshot that has not been sent. Null if the run ends first.
  Shared await_snapshot(Nanos time);
  void push_until_the_end(HttpClient& client);
  void push_the_last(HttpClient& client);
  // False if the request should be tried again.
  bool post(HttpClient& client, const std::string& request);

  const OtlpSettings settings_;
  Shared settled_ = std::make_shared<Snapshot>();  // The last that the receiver took or refused.
  Nanos quiet_until_ = 0;                          // As the receiver asked.
  std::atomic<bool> has_warned_ = false;

  std::mutex mutex_;
  std::condition_variable news_;
  Shared latest_;
  Shared last_;
  bool is_finished_ = false;
};

}  // namespace rv::fleet
