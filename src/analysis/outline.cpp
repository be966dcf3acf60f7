#include "analysis/outline.hpp"

#include <algorithm>
#include <array>

#include "os/clock.hpp"
#include "store/writer_identity.hpp"

namespace rv {

std::string_view name_of(RunStatus status) {
  constexpr std::array kNames{"finished", "interrupted", "running"};
  return kNames.at(static_cast<std::size_t>(status));
}

RunStatus Outline::status() const {
  if (ending) return RunStatus::Finished;
  // A writer whose clock is ahead would seem to live on.
  const Nanos written = clock.to_wall(last_time);
  const bool is_silent =
      wall_now() - (written > wall_now() && written_wall > 0 ? written_wall : written) >=
      kLongestSilence;
  return is_silent || writer_is_gone ? RunStatus::Interrupted : RunStatus::Running;
}

void OutlineTaker::read(RecordingReader& reader) {
  reader.read(*this);
  outline_.writer_is_gone = !outline_.ending && is_known_gone(outline_.header.writer);
  // It may have written its ending and gone since the first reading.
  if (outline_.writer_is_gone) reader.read(*this);
  if (!outline_.ending) outline_.written_wall = reader.path().extent().written_wall;
}

void OutlineTaker::header(const RunHeader& header) {
  outline_.header = header;
  outline_.clock = {header.began, header.began_wall};
  note_time(header.began);
  ForwardingSink::header(header);
}

void OutlineTaker::chunk(const ClockPair& start) {
  const bool header_is_lost = outline_.header.began == 0;
  if (header_is_lost) {
    outline_.header.began = start.monotonic;
    outline_.header.began_wall = start.wall;
  }
  outline_.clock = start;
  note_time(start.monotonic);
  ForwardingSink::chunk(start);
}

RecordingSink::ChunkUse OutlineTaker::use_of_chunk(Nanos begin, Nanos end) {
  note_time(end);
  return ForwardingSink::use_of_chunk(begin, end);
}

void OutlineTaker::ending(const RunEnding& ending) {
  outline_.ending = ending;
  note_time(ending.time);
  ForwardingSink::ending(ending);
}

void OutlineTaker::sample(const Sample& sample) {
  note_time(sample.time);
  ForwardingSink::sample(sample);
}

void OutlineTaker::note_time(Nanos time) {
  outline_.last_time = std::max(outline_.last_time, time);
}

Outline read_outline(const RecordingPath& path) {
  struct Skipper : RecordingSink {
    ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override { return ChunkUse::Neither; }
  } skipper;
  OutlineTaker taker(skipper);
  RecordingReader reader(path);
  taker.read(reader);
  return taker.outline();
}

}  // namespace rv
