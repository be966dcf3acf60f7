#include "store/recording_writer.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "model/observations/observation.hpp"
#include "model/quantities.hpp"
#include "store/encoding/frames.hpp"
#include "store/encoding/messages.hpp"

namespace rv {
namespace {

constexpr Nanos kChunkLength = 60 * kSecond;
constexpr std::size_t kMostNotices = 200;

std::string frame_of(FrameType type, const std::string& payload) {
  std::string frame;
  append_frame(frame, type, payload);
  return frame;
}

}  // namespace

RecordingWriter::RecordingWriter(const RunHeader& header, DiskOptions options,
                                 std::function<Nanos()> wall_clock)
    : header_(header),
      wall_clock_(std::move(wall_clock)),
      largest_chunk_(
          std::min<std::size_t>(SegmentFiles::segment_size(options.max_size) / 2, 1 << 20)),
      chunks_({header.began, header.began_wall}),
      disk_(std::move(options), header) {}

void RecordingWriter::event(const Event& event) {
  if (const auto* labels = report_in<Labels>(event)) {
    const Labels before = labels_;
    labels_.update(*labels);
    if (labels_ == before) return;
  }
  if (event.kind == EventKind::Notice &&
      (notices_.size() >= kMostNotices || !notices_.insert(event.text).second)) {
    return;
  }
  chunks_.event(event);
  if (event.kind == EventKind::Notice && notices_.size() == kMostNotices) {
    chunks_.notice(event.time, format("Only the first {} notices are recorded.", kMostNotices));
  }
}

void RecordingWriter::flush(Nanos now) {
  // The limit on entries keeps memory flat under a flood of short processes or distinct stacks.
  constexpr std::size_t kMostNewEntries = 2000;
  constexpr Nanos kShortestChunkWithManyEntries = 5 * kSecond;
  last_flush_ = now;
  const Nanos age = now - chunks_.chunk_start();
  const bool has_many_entries =
      chunks_.new_entries() > kMostNewEntries && age >= kShortestChunkWithManyEntries;
  if (dropping_since_ || age >= kChunkLength || chunk_bytes_ >= largest_chunk_ ||
      has_many_entries) {
    chunks_.end_chunk();
    // Frames depend on the earlier frames of their chunk, so after a drop a new chunk must begin.
    std::string rest = chunks_.take_frames();
    if (!dropping_since_) queue_for_disk(std::move(rest), now);
    begin_chunk({now, wall_clock_()});
    if (dropping_since_) {
      chunks_.notice(*dropping_since_,
                     format("The disk did not take writes in time, so {} of samples were dropped.",
                            show_seconds(to_seconds(now - *dropping_since_))),
                     Loss::Figures);
    }
  }
  queue_for_disk(chunks_.take_frames(), now);
}

void RecordingWriter::begin_chunk(const ClockPair& start) {
  chunks_.begin_chunk(start);
  chunk_bytes_ = 0;
  // Each chunk repeats the labels, so that they outlast --max-size, damage and restarts.
  if (labels_ != Labels{}) chunks_.event(observed(start.monotonic, kJobSubject, labels_));
}

void RecordingWriter::queue_for_disk(std::string frames, Nanos now) {
  if (frames.empty()) return;
  const bool starts_chunk = chunk_bytes_ == 0;
  chunk_bytes_ += frames.size();
  if (disk_.offer(std::move(frames), starts_chunk)) {
    dropping_since_.reset();
  } else if (!dropping_since_) {
    dropping_since_ = now;
  }
}

void RecordingWriter::end(const RunEnding& ending) {
  if (dropping_since_) flush(ending.time);
  chunks_.end_chunk();
  queue_for_disk(chunks_.take_frames() + frame_of(FrameType::Ending, encode(ending)), ending.time);
  disk_.end_attempt();
}

void RecordingWriter::begin_next_attempt(Nanos now, const Exit& exit) {
  end({.time = now, .reason = RunEnding::Reason::Restarted, .exit = exit});
  header_.began = now;
  header_.began_wall = wall_clock_();
  disk_.begin_attempt(header_);
  begin_chunk({now, header_.began_wall});
  for (const std::string& text : notices_) chunks_.notice(now, text);
}

bool RecordingWriter::close(const RunEnding& ending, Nanos timeout) {
  end(ending);
  return disk_.drain(timeout) && !dropping_since_;
}

}  // namespace rv
