#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "recorder/marks/inbox.hpp"
#include "recorder/sampling/sampler.hpp"
#include "store/recording_writer.hpp"

namespace rv {

// Where the recording is. The disk's thread fills it in.
class RecordingPlace {
 public:
  void set(const RecordingPath& path);
  void describe_in(channel::Answer& answer) const;

 private:
  mutable std::mutex mutex_;
  std::optional<RecordingPath> path_;
};

// Serves the library's requests for a sample. Each needs a fresh GPU reading before it and the disk
// after it, and the schedule goes on while either is awaited.
class Requests {
 public:
  Requests(const Target& target, const RunHeader& header, Sampler& sampler, RecordingWriter& writer,
           std::shared_ptr<const RecordingPlace> place);

  const Fd& news() const { return inbox_.news(); }
  void attend();
  // Takes in all that has been sent, for the first sample and the last.
  void catch_up();

  // When to call advance(); kForever while nobody waits.
  Nanos next_due() const { return due_; }
  void advance();

  // Call after each sample.
  void publish() { feed_position_ = inbox_.publish(began_); }

 private:
  struct Sampled {
    Inbox::Asker asker;
    Nanos time = 0;
    std::uint64_t feed_position = 0;
  };

  void take_sample();

  Nanos began_;
  Nanos interval_;
  Sampler& sampler_;
  RecordingWriter& writer_;
  std::shared_ptr<const RecordingPlace> place_;
  Inbox inbox_;
  std::vector<Inbox::Asker> awaiting_gpus_;
  Nanos gpus_asked_ = 0;
  std::vector<Sampled> awaiting_disk_;
  std::uint64_t feed_position_ = 0;
  Nanos due_ = kForever;
};

}  // namespace rv
