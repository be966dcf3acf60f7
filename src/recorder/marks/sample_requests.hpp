#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "recorder/marks/library_server.hpp"
#include "recorder/sampling/sampler.hpp"
#include "store/recording_writer.hpp"

namespace rv {

// The recording's path. The disk writer's thread sets it, and the sampling thread reads it.
class SharedRecordingPath {
 public:
  void set(const RecordingPath& path);
  void describe_in(channel::SampleReply& reply) const;

 private:
  mutable std::mutex mutex_;
  std::optional<RecordingPath> path_;
};

// Serves the library's requests for a sample. A request waits for a fresh GPU reading, takes the
// sample, and then waits for it to reach the disk. Regular sampling continues during both waits.
class SampleRequests {
 public:
  SampleRequests(const Target& target, const RunHeader& header, const RecorderOptions& options,
                 Sampler& sampler, RecordingWriter& writer,
                 std::shared_ptr<const SharedRecordingPath> shared_path);

  const Fd& poll_fd() const { return server_.poll_fd(); }
  void handle_events();
  // Handles every message that is waiting. Call before the first sample and before the last.
  void catch_up();

  // When to call advance(), or kForever if no request is waiting.
  Nanos next_due() const { return due_; }
  void advance();

  // Call after each sample.
  void publish() { ring_position_ = server_.publish(began_); }

 private:
  struct Sampled {
    LibraryServer::Requester requester;
    Nanos time = 0;
    std::uint64_t ring_position = 0;
  };

  void take_sample();

  Nanos began_;
  Nanos interval_;
  Sampler& sampler_;
  RecordingWriter& writer_;
  std::shared_ptr<const SharedRecordingPath> shared_path_;
  LibraryServer server_;
  std::vector<LibraryServer::Requester> awaiting_gpus_;
  Nanos gpus_asked_ = 0;
  std::vector<Sampled> awaiting_disk_;
  std::uint64_t ring_position_ = 0;
  Nanos due_ = kForever;
};

}  // namespace rv
