#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "model/observations/labels.hpp"
#include "store/chunk_writer.hpp"
#include "store/disk_writer.hpp"

namespace rv {

// Appends records to a recording. Only close() ever waits.
class RecordingWriter : public RecordSink {
 public:
  RecordingWriter(const RunHeader& header, DiskOptions options, std::function<Nanos()> wall_clock);

  void describe(const Subject& subject) override { chunks_.describe(subject); }
  void sample(const Sample& sample) override { chunks_.sample(sample); }
  void stacks(const StackRound& round) override { chunks_.stacks(round); }
  void event(const Event& event) override;

  // Hands the records so far to the disk, and starts a new chunk when one is due.
  void flush(Nanos now);
  // When to flush next, so that a killed recorder loses under a second.
  Nanos flush_due() const { return last_flush_ + 750 * kMillisecond; }
  // Whether everything that was flushed has been written.
  bool is_on_disk() { return disk_.drain(0); }

  // Ends the attempt with `exit`, and starts the next one with the subjects that are still alive.
  void begin_next_attempt(Nanos now, const Exit& exit);

  // Returns false if not everything reached the disk within `timeout`.
  bool close(const RunEnding& ending, Nanos timeout);

 private:
  void begin_chunk(const ClockPair& start);
  void queue_for_disk(std::string frames, Nanos now);
  void end(const RunEnding& ending);

  RunHeader header_;
  Labels labels_;
  std::function<Nanos()> wall_clock_;
  std::size_t largest_chunk_;
  ChunkWriter chunks_;
  DiskWriter disk_;
  std::set<std::string> notices_;
  Nanos last_flush_ = 0;
  std::size_t chunk_bytes_ = 0;
  std::optional<Nanos> dropping_since_;
};

}  // namespace rv
