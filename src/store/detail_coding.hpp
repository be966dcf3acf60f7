#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "model/records.hpp"
#include "store/stack_coding.hpp"

// The records of one chunk, each stored as its difference from what the chunk said before.
namespace rv {

class DetailEncoder {
 public:
  explicit DetailEncoder(Nanos chunk_start) : micros_(wire::to_micros(chunk_start)) {}

  void describe(const Subject& subject);
  // A carried sample repeats one from an earlier chunk, so that this one can be read alone.
  void sample(const Sample& sample, bool carried);
  // Every round of the chunk must use the same table.
  void stacks(const StackRound& round);

  // What has been encoded since it was last cleared.
  std::string& pending() { return pending_; }

 private:
  void append_time(Nanos time, Nanos span, Nanos previous_time);

  std::string pending_;
  std::string packed_;
  std::int64_t micros_;
  Nanos last_round_ = 0;
  std::unordered_map<SubjectId, Sample> latest_;
  StackTableEncoder table_encoder_;
};

class DetailDecoder {
 public:
  // Carried samples are news only to a sink that did not get the chunk before.
  DetailDecoder(Nanos chunk_start, bool send_carried)
      : micros_(wire::to_micros(chunk_start)), send_carried_(send_carried) {}

  // Throws on malformed input.
  void decode(std::string_view message, RecordSink& sink);

 private:
  // Turns the previous time and span of a series into its next ones.
  void take_time(wire::Integers& integers, Nanos& time, Nanos& span);
  const Sample& decode_sample(std::string_view packed);
  void decode_round(std::string_view packed, RecordSink& sink);

  std::int64_t micros_;
  bool send_carried_;
  bool first_round_ = true;
  Nanos last_round_ = 0;
  std::unordered_map<SubjectId, Sample> latest_;
  StackTable table_;
  std::vector<ThreadState> changed_;
};

}  // namespace rv
