#pragma once

#include <functional>

#include "analysis/read/thread_states.hpp"
#include "store/recording_reader.hpp"

namespace rv {

// Cuts a recording into batches of one length, and passes on the rollup of each. Counters and
// sleeping threads carry on from one batch into the next, so the batches add up to the whole.
class BatchSplitter : public RecordingSink {
 public:
  using Take = std::function<void(std::size_t number, const Rollup& batch)>;

  // The last batch takes all that remains. Unless chunks are split, each goes where its middle is.
  BatchSplitter(Nanos begin, Nanos length, std::size_t count, bool splits_chunks, Take take)
      : begin_(begin),
        length_(length),
        count_(count),
        splits_chunks_(splits_chunks),
        take_(std::move(take)) {}

  void chunk(const ClockPair& start) override { chunk_start_ = start.monotonic; }
  ChunkUse use_of_chunk(Nanos begin, Nanos end) override;
  void rollup(const Rollup& rollup) override;
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;
  void finish() { take_(number_, batch_); }

 private:
  std::size_t number_at(Nanos time) const;
  void move_to(Nanos time);

  Nanos begin_;
  Nanos length_;
  std::size_t count_;
  bool splits_chunks_;
  Take take_;
  Nanos chunk_start_ = 0;
  std::size_t number_ = 0;
  Rollup batch_;
  ThreadStates threads_;
};

}  // namespace rv
