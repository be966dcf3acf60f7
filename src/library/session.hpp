#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "channel/sample_ring.hpp"
#include "channel/shared_memory.hpp"
#include "channel/sockets.hpp"
#include "library/temporary_run.hpp"
#include "library/watcher_process.hpp"
#include "store/run_directory.hpp"

namespace rv::library {

// Where a sample that the library asked for is, in time and in the SampleRing.
struct SamplePosition {
  Nanos time = 0;
  std::uint64_t ring_position = 0;
};

// A connection to one recorder, which any number of watches share.
class Session {
 public:
  // The first constructor starts a recorder, and the second joins one. Both take a first sample,
  // and throw Error on failure.
  explicit Session(const WatchOptions& options);
  explicit Session(Fd wrapper);

  // Empty if the recorder has gone or does not answer.
  std::optional<SamplePosition> sample();
  void send_error(std::string_view traceback);
  // Returns false if the recorder is too old to take labels.
  bool send_labels(const std::vector<std::string>& labels);
  // Ends a recorder that this session started.
  void end();

  bool is_temporary() const { return temporary_run_.has_value(); }
  const Options& settings() const { return settings_; }
  const SamplePosition& first() const { return first_; }
  Nanos interval() const { return interval_; }
  const RecordingPath& path() const { return path_; }
  const channel::SampleRing& ring() const { return *ring_; }
  std::vector<std::string> take_warnings();

 private:
  void take_first_sample(Nanos timeout);
  std::optional<channel::Packet> ask(Nanos timeout);

  std::optional<TemporaryRun> temporary_run_;  // It must outlive the watcher.
  std::optional<WatcherProcess> watcher_;
  std::mutex asking_;
  PrivateFd socket_;
  std::uint64_t requests_ = 0;
  bool is_unanswered_ = false;  // The last request is still unanswered.
  SamplePosition first_;
  Nanos interval_ = 0;
  RecordingPath path_;
  Options settings_;  // These two are set while the constructor runs.
  bool has_sent_settings_ = false;
  channel::MappedMemory<const channel::SampleRing> ring_;
};

}  // namespace rv::library
