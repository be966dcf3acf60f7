#pragma once

#include "store/recording_reader.hpp"

namespace rv {

// A base for sinks that watch or filter a recording on its way to another sink.
class ForwardingSink : public RecordingSink {
 public:
  explicit ForwardingSink(RecordingSink& next) : next_(next) {}

  void header(const RunHeader& header) override { next_.header(header); }
  void chunk(const ClockPair& start) override { next_.chunk(start); }
  ChunkUse use_of_chunk(Nanos begin, Nanos end) override { return next_.use_of_chunk(begin, end); }
  bool wants_records_of(const Rollup& rollup) override { return next_.wants_records_of(rollup); }
  void rollup(const Rollup& rollup) override { next_.rollup(rollup); }
  void ending(const RunEnding& ending) override { next_.ending(ending); }
  void describe(const Subject& subject) override { next_.describe(subject); }
  void sample(const Sample& sample) override { next_.sample(sample); }
  void stacks(const StackRound& round) override { next_.stacks(round); }
  void event(const Event& event) override { next_.event(event); }

 private:
  RecordingSink& next_;
};

}  // namespace rv
