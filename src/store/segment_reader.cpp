#include "store/segment_reader.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "store/encoding/messages.hpp"
#include "store/encoding/rollup_coding.hpp"
#include "store/index_reader.hpp"
#include "store/total_reader.hpp"

namespace rv {
namespace {

using wire::decodes;
using Use = RecordingSink::ChunkUse;

void require_known_format(std::string_view message, const std::string& path) {
  const std::int64_t version = decode_format_version(message);
  if (version > kFormatVersion) {
    throw Error(
        format("{} has format {}, and this runvitals reads formats up to {}; upgrade runvitals",
               path, version, kFormatVersion));
  }
}

// A chunk begins by repeating the last samples of the one before, and the recorder samples itself
// at least every few seconds. So a rollup's first time shows which chunk it belongs to.
Nanos first_time_of(const Rollup& rollup) {
  for (const SubjectId id : {kRecorderSubject, kJobSubject}) {
    const SubjectRollup* subject = rollup.find(id);
    if (subject != nullptr && !subject->series.empty())
      return subject->series.begin()->second.first_time;
  }
  return kForever;
}

}  // namespace

// The chunk whose start the reader has just passed.
class SegmentReader::Contents final : public ChunkContents {
 public:
  explicit Contents(SegmentReader& reader) : reader_(reader) {}

  const Rollup* whole_rollup() override {
    if (!rollup_) rollup_ = reader_.read_rollup(rollup_offset, with_statistics);
    return rollup_ ? &*rollup_ : nullptr;
  }

  bool replay_start(RecordSink& sink, Nanos until) override {
    DetailDecoder decoder(reader_.chunk_start(), /*send_carried=*/true);
    reader_.inflater_.restart();
    for (std::uint64_t at = reader_.offset_; at < rollup_offset && decoder.time() < until;) {
      const auto frame = reader_.file_.find(at);
      if (!frame || frame->offset != std::exchange(at, frame->end())) return false;
      if (frame->type != FrameType::Detail) continue;
      const auto payload = reader_.file_.payload(*frame);
      if (!payload || !decodes([&] { decoder.decode(reader_.inflate(*payload), sink); }))
        return false;
    }
    return true;
  }

  std::optional<std::uint64_t> rollup_offset;
  const Rollup* brief = nullptr;
  bool has_detail = true;
  bool send_carried = true;
  bool with_statistics = true;

 private:
  SegmentReader& reader_;
  std::optional<Rollup> rollup_;
};

SegmentReader::SegmentReader(Fd file, std::string path, const SegmentReader* previous)
    : file_(std::move(file)),
      path_(std::move(path)),
      sent_header_(previous != nullptr && previous->sent_header_),
      sink_is_up_to_date_(previous != nullptr && previous->sink_is_up_to_date_),
      clock_(previous != nullptr ? previous->clock_ : ClockPair{}),
      chunk_end_(previous != nullptr ? previous->chunk_end_ : 0) {}

bool SegmentReader::read(RecordingSink& sink, const ReadProgress& progress, Nanos deadline) {
  // A total cannot be left half way, so a read with a deadline goes through the frames.
  if (offset_ == 0 && deadline == kForever) {
    file_.expect_jumps(true);
    const std::vector<Index> indexes = read_indexes(file_);
    if (indexes.empty()) file_.expect_jumps(false);
    for (const Index& index : indexes) read_indexed(index, sink, progress);
  }
  const bool is_done = read_frames(sink, progress, UINT64_MAX, deadline);
  file_.refresh();
  return is_done;
}

bool SegmentReader::read_frames(RecordingSink& sink, const ReadProgress& progress,
                                std::uint64_t until, Nanos deadline) {
  until_ = until;
  int chunks = 0;
  while (const auto frame = offset_ < until ? file_.find(offset_) : std::nullopt) {
    if (frame->offset > until) return skip_damage_until(until, sink);
    if (std::exchange(offset_, frame->offset) != frame->offset) note_damage(sink, std::nullopt);
    if (offset_ == until) break;
    if (frame->type == FrameType::ChunkStart) {
      // One chunk is always read, so that every call makes progress.
      if (++chunks > 1 && monotonic_now() >= deadline) return false;
      progress.reach(offset_);
    }
    if ((frame->type == FrameType::Detail && !detail_) || is_for_seeking(frame->type)) {
      offset_ = frame->end();
    } else if (const auto payload = file_.payload(*frame)) {
      offset_ = frame->end();
      if (!decodes([&] { deliver(frame->type, *payload, sink); })) note_damage(sink, frame->type);
    } else if (const auto next = file_.find(frame->offset + 1)) {
      if (next->offset > until) return skip_damage_until(until, sink);
      offset_ = next->offset;
      note_damage(sink, offset_ == frame->end() ? std::optional(frame->type) : std::nullopt);
    } else {
      break;
    }
  }
  return true;
}

void SegmentReader::deliver(FrameType type, std::string_view payload, RecordingSink& sink) {
  switch (type) {
    case FrameType::Header:
      require_known_format(payload, path_);
      if (!std::exchange(sent_header_, true)) {
        const RunHeader header = decode_header(payload);
        clock_ = {header.began, header.began_wall};
        chunk_end_ = header.began;
        sink.header(header);
      }
      break;
    case FrameType::ChunkStart:
      require_known_format(payload, path_);
      begin_unindexed_chunk(decode_chunk_start(payload), sink);
      break;
    case FrameType::Detail: detail_->decode(inflate(payload), sink); break;
    case FrameType::Event:
    case FrameType::Observation: sink.event(decode_event(payload)); break;
    case FrameType::Rollup:
      sink_is_up_to_date_ = detail_.has_value();
      is_in_chunk_ = false;
      break;
    case FrameType::Ending: sink.ending(decode_ending(payload)); break;
    case FrameType::Listing:
    case FrameType::Index:
    case FrameType::Total: break;
  }
}

void SegmentReader::read_indexed(const Index& index, RecordingSink& sink,
                                 const ReadProgress& progress) {
  const Index::Chunk& first = index.chunks.front();
  read_frames(sink, progress, first.offset);
  std::optional<TotalReader> total;
  if (index.total != 0 && sink.takes_total(first.start.monotonic, index.chunks.back().end))
    total.emplace(file_, index.total, inflater_);
  if (total && total->rollup() != nullptr)
    sink.total_of_chunks(*total->rollup(), index.chunks.size());

  for (std::size_t at = 0; at < index.chunks.size(); ++at) {
    const Index::Chunk& chunk = index.chunks[at];
    progress.reach(offset_ = chunk.records);
    Contents contents(*this);
    contents.rollup_offset = chunk.rollup;
    contents.has_detail = chunk.has_detail;
    contents.send_carried = !sink_is_up_to_date_;
    begin_chunk(chunk.start, sink);
    const Use use = sink.use_of_chunk(chunk.start.monotonic, chunk_end_ = chunk.end);
    if (total && (use == Use::Rollup || (use == Use::Records && !chunk.has_detail)))
      contents.brief = total->brief(at);
    send_chunk(use, contents, sink);
    if (detail_) {
      read_frames(sink, progress, chunk.rollup);
    } else {
      send_events(chunk, sink);
    }
    sink_is_up_to_date_ = detail_.has_value();
    is_in_chunk_ = false;
  }
  detail_.reset();
  offset_ = index.offset;
}

void SegmentReader::send_events(const Index::Chunk& chunk, RecordingSink& sink) {
  for (const std::uint64_t offset : chunk.events) {
    auto payload = file_.payload_at(offset, FrameType::Observation);
    if (!payload) payload = file_.payload_at(offset, FrameType::Event);
    if (!payload || !decodes([&] { sink.event(decode_event(*payload)); }))
      tell_of_damage(sink, Loss::Samples);
  }
}

void SegmentReader::begin_chunk(const ClockPair& start, RecordingSink& sink) {
  sink_is_up_to_date_ = false;
  clock_ = start;
  is_in_chunk_ = true;
  detail_.reset();
  sink.chunk(start);
}

void SegmentReader::begin_unindexed_chunk(const ClockPair& start, RecordingSink& sink) {
  Contents contents(*this);
  contents.send_carried = !sink_is_up_to_date_;
  begin_chunk(start, sink);

  const Lookahead ahead = look_ahead();
  contents.has_detail = !ahead.details.empty() || ahead.has_hole;
  if (ahead.rollup) contents.rollup_offset = ahead.rollup->offset;
  if (ahead.has_hole) {
    // The hole may have swallowed this chunk's rollup, and the start of the next.
    const auto rollup = read_rollup(contents.rollup_offset);
    if (!rollup || first_time_of(*rollup) > start.monotonic + kSecond)
      contents.rollup_offset.reset();
  }
  const auto packed = contents.rollup_offset ? file_.payload(*ahead.rollup) : std::nullopt;
  const bool is_complete =
      packed &&
      decodes([&] { chunk_end_ = decode_rollup_time(inflater_.peek(*packed, kRollupStartSize)); });
  send_chunk(is_complete ? sink.use_of_chunk(start.monotonic, chunk_end_) : Use::Records, contents,
             sink);
}

// Sends the rollup, or else gets ready to decode the frames that follow.
void SegmentReader::send_chunk(Use use, Contents& contents, RecordingSink& sink) {
  if (use == Use::Neither) return;
  contents.with_statistics = use != Use::Stacks;
  const Rollup* rollup = contents.brief;
  if (rollup == nullptr && (use != Use::Records || !contents.has_detail))
    rollup = contents.whole_rollup();
  if (rollup != nullptr && !contents.has_detail) {
    sink.notice(chunk_start(),
                "To stay within --max-size, the oldest part of the recording keeps only its "
                "statistics and events, not each sample.");
  }
  if (rollup != nullptr &&
      (!contents.has_detail || !sink.wants_records_of(*rollup, contents) || is_damaged(sink))) {
    covered_until_ = *contents.rollup_offset;
    return sink.rollup(*rollup);
  }
  if (rollup == nullptr && !contents.has_detail && contents.rollup_offset)
    tell_of_damage(sink, Loss::Figures);
  detail_.emplace(chunk_start(), contents.send_carried);
  inflater_.restart();
}

SegmentReader::Lookahead SegmentReader::look_ahead() {
  Lookahead ahead;
  std::uint64_t expected = offset_;
  for (auto frame = file_.find(offset_); frame && frame->type != FrameType::ChunkStart;
       frame = file_.find(expected)) {
    ahead.has_hole |= std::exchange(expected, frame->end()) != frame->offset;
    if (frame->type == FrameType::Detail) ahead.details.push_back(*frame);
    if (frame->type != FrameType::Rollup) continue;
    ahead.rollup = frame;
    break;
  }
  return ahead;
}

std::optional<Rollup> SegmentReader::read_rollup(std::optional<std::uint64_t> offset,
                                                 bool with_statistics) {
  std::optional<Rollup> rollup;
  if (const auto packed = offset ? file_.payload_at(*offset, FrameType::Rollup) : std::nullopt)
    decodes([&] { rollup = decode_rollup(inflater_.decompress_whole(*packed), with_statistics); });
  return rollup;
}

std::string_view SegmentReader::inflate(std::string_view payload) {
  const auto bytes = inflater_.decompress(payload);
  wire::require(bytes.has_value());
  return *bytes;
}

bool SegmentReader::is_damaged(RecordingSink& sink) {
  const Lookahead ahead = look_ahead();
  const auto is_sound = [&](const FrameLocation& frame) {
    return file_.payload(frame).has_value();
  };
  if (!ahead.has_hole && std::ranges::all_of(ahead.details, is_sound)) return false;
  tell_of_damage(sink, Loss::Samples);
  return true;
}

// Sends the rollup of a chunk whose start is lost. Returns whether that made up for the chunk.
bool SegmentReader::send_headless_rollup(RecordingSink& sink) {
  const Lookahead ahead = look_ahead();
  // The index leads to the rollups from `until_` on.
  const bool is_unindexed = ahead.rollup && ahead.rollup->offset < until_;
  const auto rollup = is_unindexed ? read_rollup(ahead.rollup->offset) : std::nullopt;
  const Nanos begin = rollup ? first_time_of(*rollup) : kForever;
  // The records of an open chunk have been sent in part, so its own rollup would repeat them.
  if (begin == kForever || (is_in_chunk_ && begin <= chunk_start() + kSecond)) return false;
  const bool follows = !is_in_chunk_ && begin <= chunk_end_ + kSecond;
  if (!follows) tell_of_damage(sink, Loss::Figures);
  clock_ = {begin, clock_.to_wall(begin)};
  chunk_end_ = rollup->last_time;
  covered_until_ = ahead.rollup->offset;
  sink.chunk(clock_);
  const Use use = sink.use_of_chunk(begin, chunk_end_);
  if (use == Use::Rollup || use == Use::Stacks) sink.rollup(*rollup);
  return use != Use::Records;
}

bool SegmentReader::skip_damage_until(std::uint64_t until, RecordingSink& sink) {
  offset_ = until;
  detail_.reset();
  tell_of_damage(sink, Loss::Figures);
  return true;
}

// Call with offset_ at the first sound frame. `type` is set if just one known frame is damaged.
void SegmentReader::note_damage(RecordingSink& sink, std::optional<FrameType> type) {
  const bool are_figures_whole = offset_ <= covered_until_ || type == FrameType::Header ||
                                 (type == FrameType::Rollup && detail_) ||
                                 send_headless_rollup(sink);
  detail_.reset();
  if (type == FrameType::Rollup) is_in_chunk_ = false;
  tell_of_damage(sink, are_figures_whole ? Loss::Samples : Loss::Figures);
}

void SegmentReader::tell_of_damage(RecordingSink& sink, Loss loss) const {
  const char* effect = loss == Loss::Samples
                           ? ". Its statistics are whole, but some samples or events are missing"
                           : ", so up to a minute of samples may be missing at each damaged place";
  sink.notice(chunk_start(), format("{}{}{}.", base_name(path_), kIsDamaged, effect), loss);
}

}  // namespace rv
