#pragma once

#include <optional>
#include <string_view>

#include "analysis/forwarding_sink.hpp"

namespace rv {

// In rising order of what a reader needs to know.
enum class RunStatus { Finished, Interrupted, Running };

std::string_view name_of(RunStatus status);

inline constexpr Nanos kLongestSilence = 30 * kSecond;

// When a recording began and how it stands, whatever part of it was asked for.
struct Outline {
  RunHeader header;
  std::optional<RunEnding> ending;
  ClockPair clock;      // The latest.
  Nanos last_time = 0;  // Of the latest record.

  bool writer_is_gone = false;
  Nanos written_wall = 0;  // By the file system's clock. Only for a recording with no ending.

  RunStatus status() const;
};

class OutlineTaker : public ForwardingSink {
 public:
  using ForwardingSink::ForwardingSink;

  // Takes in what was written since the last call.
  void read(RecordingReader& reader);
  const Outline& outline() const { return outline_; }

  void header(const RunHeader& header) override;
  void chunk(const ClockPair& start) override;
  ChunkUse use_of_chunk(Nanos begin, Nanos end) override;
  void ending(const RunEnding& ending) override;
  void sample(const Sample& sample) override;

 private:
  void note_time(Nanos time);

  Outline outline_;
};

Outline read_outline(const RecordingPath& path);

}  // namespace rv
