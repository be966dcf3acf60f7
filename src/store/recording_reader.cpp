#include "store/recording_reader.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "model/error.hpp"
#include "model/format.hpp"
#include "os/clock.hpp"
#include "store/encoding/compression.hpp"
#include "store/encoding/detail_coding.hpp"
#include "store/encoding/frames.hpp"
#include "store/encoding/messages.hpp"
#include "store/encoding/rollup_coding.hpp"
#include "store/read_progress.hpp"

namespace rv {
namespace {

// Runs `decode`, and returns false if the payload was malformed.
template <class Decode>
bool decodes(Decode decode) {
  try {
    decode();
    return true;
  } catch (const wire::Malformed&) {
    return false;
  } catch (const protozero::exception&) {
    return false;
  }
}

void require_known_format(std::string_view message, const std::string& path) {
  const std::int64_t version = decode_format_version(message);
  if (version > kFormatVersion) {
    throw Error(
        format("{} has format {}, and this runvitals reads formats up to {}; upgrade runvitals",
               path, version, kFormatVersion));
  }
}

}  // namespace

// Reads one of a recording's files.
class RecordingReader::Segment {
 public:
  // `previous` is the file before this one, if that was read.
  Segment(Fd file, std::string path, const Segment* previous)
      : file_(std::move(file)),
        path_(std::move(path)),
        sent_header_(previous != nullptr && previous->sent_header_),
        sink_is_up_to_date_(previous != nullptr && previous->sink_is_up_to_date_) {}

  bool read(RecordingSink& sink, const ReadProgress& progress, Nanos deadline) {
    int chunks = 0;
    while (const auto frame = file_.find(offset_)) {
      if (frame->offset != offset_) note_damage(sink);
      offset_ = frame->offset;
      if (frame->type == FrameType::ChunkStart) {
        // One chunk is always read, so that every call makes progress.
        if (++chunks > 1 && monotonic_now() >= deadline) return false;
        progress.reach(offset_);
      }
      if (frame->type == FrameType::Detail && !detail_) {
        offset_ = frame->end();
      } else if (const auto payload = file_.payload(*frame)) {
        offset_ = frame->end();
        if (!decodes([&] { deliver(frame->type, *payload, sink); })) note_damage(sink);
      } else if (const auto next = file_.find(frame->offset + 1)) {
        note_damage(sink);
        offset_ = next->offset;
      } else {
        break;
      }
    }
    file_.refresh();
    return true;
  }

 private:
  void deliver(FrameType type, std::string_view payload, RecordingSink& sink) {
    switch (type) {
      case FrameType::Header:
        require_known_format(payload, path_);
        if (!std::exchange(sent_header_, true)) sink.header(decode_header(payload));
        break;
      case FrameType::ChunkStart:
        require_known_format(payload, path_);
        begin_chunk(decode_chunk_start(payload), sink);
        break;
      case FrameType::Detail: detail_->decode(inflate(payload), sink); break;
      case FrameType::Event: sink.event(decode_event(payload)); break;
      case FrameType::Rollup: sink_is_up_to_date_ = detail_.has_value(); break;
      case FrameType::Ending: sink.ending(decode_ending(payload)); break;
    }
  }

  void begin_chunk(const ClockPair& start, RecordingSink& sink) {
    using Use = RecordingSink::ChunkUse;
    const bool send_carried = !std::exchange(sink_is_up_to_date_, false);
    chunk_start_ = start.monotonic;
    detail_.reset();
    sink.chunk(start);

    bool has_detail = false;
    const auto packed = find_rollup(has_detail);
    auto use = Use::Records;
    if (Nanos end = 0; packed && decodes([&] {
                         end = decode_rollup_time(inflater_.peek(*packed, kRollupStartSize));
                       })) {
      use = sink.use_of_chunk(start.monotonic, end);
    }
    if (use == Use::Neither) return;
    std::optional<Rollup> rollup;
    if (packed && (use == Use::Rollup || !has_detail)) {
      inflater_.restart();
      decodes([&] { rollup = decode_rollup(inflate(*packed)); });
    }
    if (rollup && !has_detail) {
      sink.notice(chunk_start_,
                  "To stay within --max-size, the oldest part of the recording keeps only its "
                  "statistics and events, not each sample.");
    }
    if (rollup && (!has_detail || (use == Use::Rollup && !sink.wants_records_of(*rollup)))) {
      return sink.rollup(*rollup);
    }
    detail_.emplace(start.monotonic, send_carried);
    inflater_.restart();
  }

  // Looks ahead for the rollup of the chunk that has just begun. It is still compressed.
  std::optional<std::string_view> find_rollup(bool& has_detail) {
    for (auto frame = file_.find(offset_); frame && frame->type != FrameType::ChunkStart;
         frame = file_.find(frame->end())) {
      has_detail |= frame->type == FrameType::Detail;
      if (frame->type == FrameType::Rollup) return file_.payload(*frame);
    }
    return std::nullopt;
  }

  std::string_view inflate(std::string_view payload) {
    const auto bytes = inflater_.decompress(payload);
    wire::require(bytes.has_value());
    return *bytes;
  }

  void note_damage(RecordingSink& sink) {
    detail_.reset();
    sink.notice(chunk_start_,
                format("{} is damaged, so up to a minute of samples may be missing at "
                       "each damaged place.",
                       path_.substr(path_.rfind('/') + 1)));
  }

  FrameFile file_;
  std::string path_;
  std::uint64_t offset_ = 0;
  bool sent_header_;
  bool sink_is_up_to_date_;  // The sink got every record of the previous chunk.
  Nanos chunk_start_ = 0;
  Inflater inflater_;
  std::optional<DetailDecoder> detail_;  // Empty while the chunk's records are being skipped.
};

RecordingReader::RecordingReader(RecordingPath path) : path_(std::move(path)) {}
RecordingReader::RecordingReader(RecordingReader&&) noexcept = default;
RecordingReader::~RecordingReader() = default;

// The directory is listed only when needed. A thousand followers that each listed it every second
// would overload a shared disk.
std::vector<int> RecordingReader::segments_to_read() const {
  const auto exists = [&](int number) { return access(path_.segment(number).c_str(), F_OK) == 0; };
  const bool is_at_last = segment_ && exists(segment_number_) && !exists(segment_number_ + 1);
  return is_at_last ? std::vector{segment_number_} : path_.segments();
}

bool RecordingReader::read(RecordingSink& sink, Nanos deadline) {
  // Listing comes first: once a later file exists, the one before it is complete.
  const std::vector<int> numbers = segments_to_read();
  ReadProgress progress(path_, numbers);
  progress.begin_segment(segment_number_);
  if (segment_ && !segment_->read(sink, progress, deadline)) return false;
  for (const int number : numbers) {
    if (number <= segment_number_) continue;
    const std::string name = path_.segment(number);
    Fd file = open_to_read(name);
    if (!file && errno == ENOENT) continue;
    if (!file) throw Error(format("cannot read {}: {}", name, error_text(errno)));
    const bool follows_gap = number != std::exchange(segment_number_, number) + 1;
    segment_ = std::make_unique<Segment>(std::move(file), name, segment_.get());
    progress.begin_segment(number);
    const bool is_read = segment_->read(sink, progress, deadline);
    if (follows_gap) {
      sink.notice(0,
                  "Some files of this recording are gone, deleted to stay within --max-size or by "
                  "hand. The figures cover the rest.");
    }
    if (!is_read) return false;
  }
  return true;
}

std::optional<RunHeader> read_header(const RecordingPath& path) {
  std::optional<RunHeader> header;
  const auto read_from = [&](int number) {
    FrameFile file(open_to_read(path.segment(number)));
    const auto frame = file.find(0);
    const auto payload =
        frame && frame->type == FrameType::Header ? file.payload(*frame) : std::nullopt;
    return payload && decodes([&] { header = decode_header(*payload); });
  };
  return read_from(0) || std::ranges::any_of(path.segments(), read_from) ? header : std::nullopt;
}

std::optional<RunEnding> read_ending(const RecordingPath& path) {
  const std::vector<int> numbers = path.segments();
  if (numbers.empty()) return std::nullopt;
  std::optional<RunEnding> ending;
  FrameFile file(open_to_read(path.segment(numbers.back())));
  for (auto frame = file.find(0); frame; frame = file.find(frame->end())) {
    const auto payload = frame->type == FrameType::Ending ? file.payload(*frame) : std::nullopt;
    if (payload) decodes([&] { ending = decode_ending(*payload); });
  }
  return ending;
}

}  // namespace rv
