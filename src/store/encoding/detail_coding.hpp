#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "model/records.hpp"
#include "store/encoding/stack_coding.hpp"

// Encodes the records of one chunk. Each is stored as its difference from the chunk's earlier
// records.
namespace rv {

class DetailEncoder {
 public:
  explicit DetailEncoder(Nanos chunk_start) : micros_(wire::to_micros(chunk_start)) {}

  void describe(const Subject& subject);
  // A carried sample repeats one from an earlier chunk, so that this one can be read alone.
  void sample(const Sample& sample, bool carried);
  // Every round of the chunk must use the same table.
  void stacks(const StackRound& round);

  // The bytes encoded since the caller last cleared this string.
  std::string& pending() { return pending_; }

 private:
  void append_time(Nanos time, Nanos span, Nanos previous_time);

  std::string pending_;
  std::string packed_;
  std::int64_t micros_;
  Nanos last_round_ = 0;
  std::unordered_map<SubjectId, Sample> latest_;
  StackEncoder stacks_;
};

class DetailDecoder {
 public:
  // Set `send_carried` if the sink did not get the previous chunk, and so lacks the carried
  // samples.
  DetailDecoder(Nanos chunk_start, bool send_carried)
      : micros_(wire::to_micros(chunk_start)), send_carried_(send_carried) {}

  // Throws on malformed input.
  void decode(std::string_view message, RecordSink& sink);
  // The time of the latest record.
  Nanos time() const { return micros_ * kMicrosecond; }

 private:
  // Reads a record's time and span. `time` must hold the previous time of the same series.
  void take_time(wire::Integers& integers, Nanos& time, Nanos& span);
  const Sample& decode_sample(std::string_view packed);
  void decode_round(std::string_view packed, RecordSink& sink);

  std::int64_t micros_;
  bool send_carried_;
  bool first_round_ = true;
  Nanos last_round_ = 0;
  std::unordered_map<SubjectId, Sample> latest_;
  StackDecoder stacks_;
  std::vector<ThreadState> changed_;
};

}  // namespace rv
