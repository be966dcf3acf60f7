#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "os/clock.hpp"
#include "outputs/monitoring/families.hpp"

namespace rv::monitoring {

// Values are valid UTF-8.
using Labels = std::vector<std::pair<std::string_view, std::string>>;

struct ByName {
  bool operator()(const Family* left, const Family* right) const {
    return left->name < right->name;
  }
};

template <class Value>
using BySeries = std::map<const Family*, std::map<Labels, Value>, ByName>;

struct Point {
  double value = 0;
  Nanos start_wall = 0;  // When a counter was zero.
};

// Every series of one run on one host, at one moment.
struct Snapshot {
  Nanos wall = 0;
  std::string run;
  std::string host;
  BySeries<Point> series;
};

using SharedSnapshot = std::shared_ptr<const Snapshot>;

// Passes snapshots to the threads that export them. It has no queue, so a slow thread skips
// snapshots and never holds up the publisher.
class SnapshotFeed {
 public:
  struct State {
    SharedSnapshot first;
    SharedSnapshot latest;
    SharedSnapshot last;  // The totals at the run's end.
    bool is_closed = false;
  };

  void publish(SharedSnapshot snapshot) {
    const std::scoped_lock lock(mutex_);
    if (!state_.first) state_.first = snapshot;
    state_.latest = std::move(snapshot);
    changed_.notify_all();
  }

  // `last` may be null.
  void close(SharedSnapshot last) {
    const std::scoped_lock lock(mutex_);
    if (!state_.first) state_.first = last;
    state_.last = std::move(last);
    state_.is_closed = true;
    changed_.notify_all();
  }

  State state() const {
    const std::scoped_lock lock(mutex_);
    return state_;
  }

  // Waits until `time`, and then for a snapshot other than `seen`. Null once the feed is closed.
  SharedSnapshot await_new(const SharedSnapshot& seen, Nanos time = 0) const {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::nanoseconds(time - monotonic_now()),
                      [&] { return state_.is_closed; });
    changed_.wait(lock,
                  [&] { return state_.is_closed || (state_.latest && state_.latest != seen); });
    return state_.is_closed ? nullptr : state_.latest;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  State state_;
};

}  // namespace rv::monitoring
