#pragma once

#include "model/rollup.hpp"
#include "model/run.hpp"

namespace rv {

// Lets a sink look more closely at a chunk before it chooses between its rollup and its records.
class ChunkContents {
 public:
  // The rollup with its stacks and quantiles, which a brief lacks. Null if it is damaged.
  virtual const Rollup* whole_rollup() = 0;
  // Sends the chunk's first records to `sink`, at least those up to `until`. Returns false if
  // damage cut that short.
  virtual bool replay_start(RecordSink& sink, Nanos until) = 0;

 protected:
  ~ChunkContents() = default;
};

// Receives a whole recording: its records, and also its header, chunk starts, rollups and ending.
class RecordingSink : public RecordSink {
 public:
  enum class ChunkUse {
    Records,  // Replay its records.
    Rollup,   // Send its rollup instead.
    Stacks,   // Send its rollup, which needs no statistics.
    Neither,
  };

  virtual void header(const RunHeader& /*header*/) {}
  // Return true to get the total of the chunks in that time, if the file has one. Those chunks
  // still follow it, but their rollups are then only briefs, with no stacks or quantiles.
  virtual bool takes_total(Nanos /*begin*/, Nanos /*end*/) const { return false; }
  virtual void total_of_chunks(const Rollup& /*total*/, std::size_t /*chunks*/) {}
  virtual void chunk(const ClockPair& /*start*/) {}
  // Called for each complete chunk. An unfinished chunk is always replayed, and a chunk whose
  // records were dropped always sends its rollup. Events are always sent.
  virtual ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) { return ChunkUse::Records; }
  // Called after Rollup was chosen. Return true to get the chunk's records instead.
  virtual bool wants_records_of(const Rollup& /*rollup*/, ChunkContents& /*contents*/) {
    return false;
  }
  virtual void rollup(const Rollup& /*rollup*/) {}
  virtual void ending(const RunEnding& /*ending*/) {}
};

}  // namespace rv
