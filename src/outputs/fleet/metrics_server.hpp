#pragma once

#include <memory>

#include "outputs/fleet/options.hpp"
#include "outputs/fleet/snapshot.hpp"

namespace rv::fleet {

// Serves the latest snapshot at /metrics, from a thread of libmicrohttpd's. A failure is reported
// once, and a port that was taken is served as soon as it is free.
class MetricsServer {
 public:
  explicit MetricsServer(ListenAddress address);
  ~MetricsServer();

  void publish(std::shared_ptr<const Snapshot> snapshot);

 private:
  class Daemon;

  void complain(const std::string& cause);

  ListenAddress address_;
  std::unique_ptr<Daemon> daemon_;  // Null without the library.
  bool has_warned_ = false;
};

}  // namespace rv::fleet
