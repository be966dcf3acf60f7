#pragma once

#include <optional>
#include <string_view>

#include "analysis/read/sinks.hpp"
#include "model/observations/labels.hpp"

namespace rv {

// Where an attempt's recordings differ, the attempt has the greatest of their statuses.
enum class RunStatus { Finished, Interrupted, Running };

std::string_view name_of(RunStatus status);

// A recording with no ending counts as interrupted once nothing was written for this long.
inline constexpr Nanos kLongestSilence = 30 * kSecond;

// A stretch in which a recording lacks something.
struct Gap {
  Loss loss = Loss::Figures;
  Nanos begin = 0;
  Nanos end = kForever;
  std::string text;
};

// When a recording began and whether it has ended. A time window does not affect it.
struct Outline {
  RunHeader header;
  Labels labels;
  std::optional<RunEnding> ending;
  ClockPair clock;      // From the start of the latest chunk.
  Nanos last_time = 0;  // The time of the latest record.

  std::vector<Gap> gaps;

  bool writer_is_gone = false;
  Nanos written_wall = 0;  // The file's modification time. It is set only if there is no ending.

  RunStatus status() const;
};

// Collects the above while it passes a recording on to another sink.
class OutlineReader : public ForwardingSink {
 public:
  using ForwardingSink::ForwardingSink;

  // Reads what was written since the last call.
  // Returns false if the deadline cut that short.
  bool read(RecordingReader& reader, Nanos deadline = kForever);
  const Outline& outline() const { return outline_; }

  void header(const RunHeader& header) override;
  void chunk(const ClockPair& start) override;
  ChunkUse use_of_chunk(Nanos begin, Nanos end) override;
  void ending(const RunEnding& ending) override;
  void sample(const Sample& sample) override;
  void event(const Event& event) override;

 private:
  void note_time(Nanos time);

  Outline outline_;
};

// It skips the records, so it is quick.
Outline read_outline(const RecordingPath& path);

}  // namespace rv
