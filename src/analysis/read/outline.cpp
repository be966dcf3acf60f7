#include "analysis/read/outline.hpp"

#include <algorithm>
#include <array>

#include "model/observations/observation.hpp"
#include "os/clock.hpp"
#include "store/writer_identity.hpp"

namespace rv {

std::string_view name_of(RunStatus status) {
  constexpr std::array kNames{"finished", "interrupted", "running"};
  return kNames.at(static_cast<std::size_t>(status));
}

RunStatus Outline::status() const {
  if (ending) return RunStatus::Finished;
  Nanos written = clock.to_wall(last_time);
  // A dead writer whose clock was ahead would seem to be running, so use the file system's clock.
  if (written > wall_now() && written_wall > 0) written = written_wall;
  const bool is_silent = wall_now() - written >= kLongestSilence;
  return is_silent || writer_is_gone ? RunStatus::Interrupted : RunStatus::Running;
}

bool OutlineReader::read(RecordingReader& reader, Nanos deadline) {
  if (!reader.read(*this, deadline)) return false;
  outline_.writer_is_gone = !outline_.ending && is_known_gone(outline_.header.writer);
  // The writer may have written its ending and exited since the first read.
  if (outline_.writer_is_gone) reader.read(*this);
  if (!outline_.ending) outline_.written_wall = reader.path().extent().written_wall;
  return true;
}

void OutlineReader::header(const RunHeader& header) {
  outline_.header = header;
  outline_.clock = {header.began, header.began_wall};
  note_time(header.began);
  ForwardingSink::header(header);
}

void OutlineReader::chunk(const ClockPair& start) {
  const bool header_is_lost = outline_.header.began == 0;
  if (header_is_lost) {
    outline_.header.began = start.monotonic;
    outline_.header.began_wall = start.wall;
  }
  outline_.clock = start;
  // Each notice is recorded once, so a GPU's later gaps are not told.
  for (Gap& gap : outline_.gaps) {
    if (gap.loss != Loss::GpuFigures && gap.end == kForever) gap.end = start.monotonic;
  }
  note_time(start.monotonic);
  ForwardingSink::chunk(start);
}

RecordingSink::ChunkUse OutlineReader::use_of_chunk(Nanos begin, Nanos end) {
  note_time(end);
  return ForwardingSink::use_of_chunk(begin, end);
}

void OutlineReader::ending(const RunEnding& ending) {
  outline_.ending = ending;
  note_time(ending.time);
  ForwardingSink::ending(ending);
}

void OutlineReader::sample(const Sample& sample) {
  note_time(sample.time);
  ForwardingSink::sample(sample);
}

void OutlineReader::event(const Event& event) {
  constexpr std::size_t kMostGaps = 1000;
  // Some recordings of format 1 tell of dropped samples only in words.
  const auto loss = event.text.starts_with("The disk did not take writes")
                        ? Loss::Figures
                        : static_cast<Loss>(event.value);
  if (event.kind == EventKind::Notice && loss != Loss::None) {
    if (outline_.gaps.size() < kMostGaps) {
      outline_.gaps.push_back({loss, event.time, kForever, event.text});
    } else {
      outline_.gaps.back() = {Loss::Figures, outline_.gaps.back().begin, kForever, event.text};
    }
  }
  if (const auto* labels = report_in<Labels>(event)) outline_.labels.update(*labels);
  ForwardingSink::event(event);
}

void OutlineReader::note_time(Nanos time) {
  outline_.last_time = std::max(outline_.last_time, time);
}

Outline read_outline(const RecordingPath& path) {
  struct Skipper : RecordingSink {
    ChunkUse use_of_chunk(Nanos /*begin*/, Nanos /*end*/) override { return ChunkUse::Neither; }
  } skipper;
  OutlineReader collector(skipper);
  RecordingReader reader(path);
  collector.read(reader);
  return collector.outline();
}

}  // namespace rv
