#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "channel/feed.hpp"
#include "channel/shared_memory.hpp"
#include "channel/sockets.hpp"
#include "library/watcher_process.hpp"
#include "store/run_directory.hpp"

namespace rv::library {

// A sample that the library asked for.
struct Moment {
  Nanos time = 0;
  std::uint64_t feed_position = 0;
};

// A connection to one recorder, which any number of watches share.
class Session {
 public:
  // Both take a first sample, and throw Error. The first starts a recorder, and the second joins.
  explicit Session(const Options& options);
  explicit Session(Fd wrapper);

  // Empty if the recorder has gone or does not answer.
  std::optional<Moment> sample();
  // Ends a recorder that this session started.
  void end();

  bool owns_recorder() const { return watcher_.has_value(); }
  const Moment& first() const { return first_; }
  Nanos interval() const { return interval_; }
  const RecordingPath& path() const { return path_; }
  const channel::Feed& feed() const { return *feed_; }
  std::vector<std::string> take_warnings();

 private:
  void take_first_sample(Nanos patience);
  std::optional<channel::Packet> ask(Nanos patience);

  std::optional<WatcherProcess> watcher_;
  std::mutex asking_;
  PrivateFd socket_;
  std::uint64_t requests_ = 0;
  bool is_silent_ = false;  // The last request is still unanswered.
  Moment first_;
  Nanos interval_ = 0;
  RecordingPath path_;
  channel::Mapping<const channel::Feed> feed_;
};

}  // namespace rv::library
