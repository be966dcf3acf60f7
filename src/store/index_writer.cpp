#include "store/index_writer.hpp"

#include "model/observations/observation.hpp"
#include "store/encoding/compression.hpp"
#include "store/encoding/messages.hpp"
#include "store/encoding/rollup_coding.hpp"

namespace rv {
namespace {

// A total of fewer would save a reader nothing.
constexpr std::size_t kFewestChunksOfTotal = 3;
// Totals take about one part in this many of a file.
constexpr std::uint64_t kBytesPerByteOfTotal = 10;

}  // namespace

void IndexWriter::add(std::string_view frames, std::string& out) {
  while (auto frame = parse_frame_head(frames, 0)) {
    if (frame->type == FrameType::Ending) finish(out);
    const std::string_view whole = frames.substr(0, frame->end());
    const std::string_view payload = whole.substr(frame->end() - frame->payload_size);
    frames.remove_prefix(whole.size());
    frame->offset = size_;
    size_ += whole.size();
    out += whole;
    if (!wire::decodes([&] { note_frame(*frame, payload, out); })) chunk_.reset();
  }
  size_ += frames.size();
  out += frames;
}

void IndexWriter::note_frame(const FrameLocation& frame, std::string_view payload,
                             std::string& out) {
  if (frame.type == FrameType::ChunkStart) {
    // Readers go through what lies between two indexes, such as a chunk that lost its end.
    if (frame.offset != last_index_end_) group_ = {};
    chunk_ = {.start = decode_chunk_start(payload), .offset = frame.offset, .records = frame.end()};
    return;
  }
  if (!chunk_) return;
  chunk_->has_detail |= frame.type == FrameType::Detail;
  if (frame.type == FrameType::Event || frame.type == FrameType::Observation)
    note_event(frame, payload);
  if (frame.type != FrameType::Rollup) return;
  chunk_->rollup = frame.offset;
  end_chunk(decode_rollup(Inflater().decompress_whole(payload)), out);
}

void IndexWriter::note_event(const FrameLocation& frame, std::string_view payload) {
  const Event event = decode_event(payload);
  const auto* labels = report_in<Labels>(event);
  if (labels == nullptr || std::exchange(group_.labels, *labels) != *labels)
    chunk_->events.push_back(frame.offset);
}

void IndexWriter::end_chunk(const Rollup& rollup, std::string& out) {
  constexpr std::size_t kMostChunks = 64;
  // These bound the recorder's memory, for a job whose processes or stacks never repeat.
  constexpr std::size_t kMostSubjects = 1000;
  constexpr std::size_t kMostStacks = 10'000;
  constexpr std::size_t kMostBriefBytes = 512 << 10;

  if (group_.index.chunks.empty()) group_.index.previous = last_index_;
  chunk_->end = rollup.last_time;
  group_.index.chunks.push_back(*std::exchange(chunk_, std::nullopt));
  group_.total.merge(rollup);
  group_.briefs.add(rollup);

  const std::size_t chunks = group_.index.chunks.size();
  const bool is_full = chunks >= kMostChunks || group_.total.subjects.size() > kMostSubjects ||
                       group_.total.profile.table().stack_count() > kMostStacks ||
                       group_.briefs.bytes().size() > kMostBriefBytes;
  if (chunks >= kFewestChunksOfTotal && (is_full || size_ >= group_.next_total_at)) {
    write_total(out);
  } else {
    write_index({.chunks = {group_.index.chunks.back()}, .previous = last_index_}, out);
  }
  if (is_full) group_ = {};
}

void IndexWriter::finish(std::string& out) {
  const std::size_t chunks = group_.index.chunks.size();
  if (size_ == last_index_end_ && chunks >= kFewestChunksOfTotal && chunks > group_.chunks_in_total)
    write_total(out);
}

void IndexWriter::write_total(std::string& out) {
  Deflater deflater;
  const std::string rollup(deflater.compress(encode(group_.total)));
  deflater.restart();
  const std::string payload = encode(Total{rollup, deflater.compress(group_.briefs.bytes())});
  group_.index.total = payload.size() <= kLargestPayload ? size_ : 0;
  if (group_.index.total != 0) write_frame(FrameType::Total, payload, out);
  write_index(group_.index, out);
  group_.chunks_in_total = group_.index.chunks.size();
  group_.next_total_at = size_ + kBytesPerByteOfTotal * payload.size();
}

void IndexWriter::write_index(Index index, std::string& out) {
  last_index_ = index.offset = size_;
  write_frame(FrameType::Index, encode(index), out);
  last_index_end_ = size_;
}

void IndexWriter::write_frame(FrameType type, std::string_view payload, std::string& out) {
  const std::size_t before = out.size();
  append_frame(out, type, payload);
  size_ += out.size() - before;
}

}  // namespace rv
