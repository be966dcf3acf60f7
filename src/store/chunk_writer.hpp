#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/rollup.hpp"
#include "model/run.hpp"
#include "store/encoding/compression.hpp"
#include "store/encoding/detail_coding.hpp"

namespace rv {

// Turns records into the frames of self-contained chunks, in memory.
class ChunkWriter : public RecordSink {
 public:
  explicit ChunkWriter(const ClockPair& start) { begin_chunk(start); }

  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;
  void event(const Event& event) override;

  // Starts a chunk with the description and latest sample of every living subject.
  void begin_chunk(const ClockPair& start);
  // Adds the chunk's rollup. No record may follow until the next chunk has begun.
  void end_chunk();

  // Returns the frames made since the last call.
  std::string take_frames();

  Nanos chunk_start() const { return chunk_start_; }
  // A rough measure of the memory that ending the chunk would free.
  std::size_t new_entries() const { return ended_subjects_ + table_.stack_count() / 8; }

 private:
  struct LiveSubject {
    Subject subject;
    std::optional<Sample> latest;
    std::optional<ThreadState> thread_state;
  };

  void frame_pending_detail();

  std::map<SubjectId, LiveSubject> living_;
  Nanos chunk_start_ = 0;
  std::optional<DetailEncoder> detail_;
  std::optional<DetailDecoder> replay_;
  Rollup rollup_;
  std::size_t ended_subjects_ = 0;
  StackTable table_;
  StackCopier copier_;
  std::vector<ThreadState> changed_;
  bool first_round_ = true;
  Deflater deflater_;
  std::string frames_;
};

}  // namespace rv
