#include "store/recording_reader.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "os/clock.hpp"
#include "store/encoding/compression.hpp"
#include "store/encoding/detail_coding.hpp"
#include "store/encoding/frames.hpp"
#include "store/encoding/messages.hpp"
#include "store/encoding/rollup_coding.hpp"
#include "store/read_progress.hpp"

namespace rv {
namespace {

using wire::decodes;

constexpr std::string_view kIsDamaged = " is damaged";
constexpr std::string_view kIsCutShort = " is cut short";

// A pipe in a file's place must not hold up the reader.
Fd open_segment(const std::string& path) {
  return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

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

// Reads one of a recording's files.
class RecordingReader::Segment {
 public:
  // `previous` is the file before this one, if that was read.
  Segment(Fd file, std::string path, const Segment* previous)
      : file_(std::move(file)),
        path_(std::move(path)),
        sent_header_(previous != nullptr && previous->sent_header_),
        sink_is_up_to_date_(previous != nullptr && previous->sink_is_up_to_date_),
        clock_(previous != nullptr ? previous->clock_ : ClockPair{}),
        chunk_end_(previous != nullptr ? previous->chunk_end_ : 0) {}

  Nanos chunk_start() const { return clock_.monotonic; }
  bool ends_within_chunk() const { return is_in_chunk_; }

  bool read(RecordingSink& sink, const ReadProgress& progress, Nanos deadline) {
    int chunks = 0;
    while (const auto frame = file_.find(offset_)) {
      if (std::exchange(offset_, frame->offset) != frame->offset) note_damage(sink, std::nullopt);
      if (frame->type == FrameType::ChunkStart) {
        // One chunk is always read, so that every call makes progress.
        if (++chunks > 1 && monotonic_now() >= deadline) return false;
        progress.reach(offset_);
      }
      if (frame->type == FrameType::Detail && !detail_) {
        offset_ = frame->end();
      } else if (const auto payload = file_.payload(*frame)) {
        offset_ = frame->end();
        if (!decodes([&] { deliver(frame->type, *payload, sink); })) note_damage(sink, frame->type);
      } else if (const auto next = file_.find(frame->offset + 1)) {
        offset_ = next->offset;
        note_damage(sink, offset_ == frame->end() ? std::optional(frame->type) : std::nullopt);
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
        if (!std::exchange(sent_header_, true)) {
          const RunHeader header = decode_header(payload);
          clock_ = {header.began, header.began_wall};
          chunk_end_ = header.began;
          sink.header(header);
        }
        break;
      case FrameType::ChunkStart:
        require_known_format(payload, path_);
        begin_chunk(decode_chunk_start(payload), sink);
        break;
      case FrameType::Detail: detail_->decode(inflate(payload), sink); break;
      case FrameType::Event:
      case FrameType::Observation: sink.event(decode_event(payload)); break;
      case FrameType::Rollup:
        sink_is_up_to_date_ = detail_.has_value();
        is_in_chunk_ = false;
        break;
      case FrameType::Ending: sink.ending(decode_ending(payload)); break;
      case FrameType::Listing: break;
    }
  }

  // What lies between the start of a chunk and its rollup.
  struct Lookahead {
    std::optional<FrameLocation> rollup;
    std::vector<FrameLocation> details;
    bool has_hole = false;
  };

  Lookahead look_ahead() {
    Lookahead ahead;
    std::uint64_t expected = offset_;
    for (auto frame = file_.find(offset_);
         frame && frame->type != FrameType::ChunkStart && !ahead.rollup;
         frame = file_.find(expected)) {
      ahead.has_hole |= std::exchange(expected, frame->end()) != frame->offset;
      if (frame->type == FrameType::Detail) ahead.details.push_back(*frame);
      if (frame->type == FrameType::Rollup) ahead.rollup = frame;
    }
    return ahead;
  }

  std::optional<Rollup> read_rollup(const Lookahead& ahead) {
    std::optional<Rollup> rollup;
    if (const auto packed = ahead.rollup ? file_.payload(*ahead.rollup) : std::nullopt) {
      inflater_.restart();
      decodes([&] { rollup = decode_rollup(inflate(*packed)); });
    }
    return rollup;
  }

  void begin_chunk(const ClockPair& start, RecordingSink& sink) {
    using Use = RecordingSink::ChunkUse;
    const bool send_carried = !std::exchange(sink_is_up_to_date_, false);
    clock_ = start;
    is_in_chunk_ = true;
    detail_.reset();
    sink.chunk(start);

    Lookahead ahead = look_ahead();
    if (ahead.has_hole) {
      // The hole may have swallowed this chunk's rollup, and the start of the next.
      const auto rollup = read_rollup(ahead);
      if (!rollup || first_time_of(*rollup) > start.monotonic + kSecond) ahead.rollup.reset();
    }
    const auto packed = ahead.rollup ? file_.payload(*ahead.rollup) : std::nullopt;
    auto use = Use::Records;
    if (packed && decodes([&] {
          chunk_end_ = decode_rollup_time(inflater_.peek(*packed, kRollupStartSize));
        })) {
      use = sink.use_of_chunk(start.monotonic, chunk_end_);
    }
    if (use == Use::Neither) return;
    const bool has_detail = !ahead.details.empty() || ahead.has_hole;
    const auto rollup = use == Use::Rollup || !has_detail ? read_rollup(ahead) : std::nullopt;
    if (rollup && !has_detail) {
      sink.notice(start.monotonic,
                  "To stay within --max-size, the oldest part of the recording keeps only its "
                  "statistics and events, not each sample.");
    }
    if (rollup && (!has_detail || !sink.wants_records_of(*rollup) || is_damaged(ahead, sink))) {
      covered_until_ = ahead.rollup->offset;
      return sink.rollup(*rollup);
    }
    detail_.emplace(start.monotonic, send_carried);
    inflater_.restart();
  }

  bool is_damaged(const Lookahead& ahead, RecordingSink& sink) {
    const auto is_sound = [&](const FrameLocation& frame) {
      return file_.payload(frame).has_value();
    };
    if (!ahead.has_hole && std::ranges::all_of(ahead.details, is_sound)) return false;
    tell_of_damage(sink, Loss::Samples);
    return true;
  }

  // Sends the rollup of a chunk whose start is lost. Returns whether that made up for the chunk.
  bool send_headless_rollup(RecordingSink& sink) {
    const Lookahead ahead = look_ahead();
    const auto rollup = read_rollup(ahead);
    const Nanos begin = rollup ? first_time_of(*rollup) : kForever;
    // The records of an open chunk have been sent in part, so its own rollup would repeat them.
    if (begin == kForever || (is_in_chunk_ && begin <= chunk_start() + kSecond)) return false;
    const bool follows = !is_in_chunk_ && begin <= chunk_end_ + kSecond;
    if (!follows) tell_of_damage(sink, Loss::Figures);
    clock_ = {begin, clock_.to_wall(begin)};
    chunk_end_ = rollup->last_time;
    covered_until_ = ahead.rollup->offset;
    sink.chunk(clock_);
    using Use = RecordingSink::ChunkUse;
    const Use use = sink.use_of_chunk(begin, chunk_end_);
    if (use == Use::Rollup) sink.rollup(*rollup);
    return use != Use::Records;
  }

  std::string_view inflate(std::string_view payload) {
    const auto bytes = inflater_.decompress(payload);
    wire::require(bytes.has_value());
    return *bytes;
  }

  // Call with offset_ at the first sound frame. `type` is set if just one known frame is damaged.
  void note_damage(RecordingSink& sink, std::optional<FrameType> type) {
    const bool are_figures_whole = offset_ <= covered_until_ || type == FrameType::Header ||
                                   (type == FrameType::Rollup && detail_) ||
                                   send_headless_rollup(sink);
    detail_.reset();
    if (type == FrameType::Rollup) is_in_chunk_ = false;
    tell_of_damage(sink, are_figures_whole ? Loss::Samples : Loss::Figures);
  }

  void tell_of_damage(RecordingSink& sink, Loss loss) const {
    const char* effect =
        loss == Loss::Samples
            ? ". Its statistics are whole, but some samples or events are missing"
            : ", so up to a minute of samples may be missing at each damaged place";
    sink.notice(chunk_start(), format("{}{}{}.", base_name(path_), kIsDamaged, effect), loss);
  }

  FrameFile file_;
  std::string path_;
  std::uint64_t offset_ = 0;
  bool sent_header_;
  bool sink_is_up_to_date_;  // The sink got every record of the previous chunk.
  ClockPair clock_;          // From the start of the latest chunk.
  Nanos chunk_end_;          // Of the latest chunk whose rollup was found.
  bool is_in_chunk_ = false;
  std::uint64_t covered_until_ = 0;  // A rollup stood in for the frames before this offset.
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
    Fd file = open_segment(name);
    if (!file && errno == ENOENT) continue;
    if (!file) throw Error(format("cannot read {}: {}", name, error_text(errno)));
    const bool follows_gap = number != std::exchange(segment_number_, number) + 1;
    const Nanos since = segment_ ? segment_->chunk_start() : 0;
    if (follows_gap) {
      sink.notice(since,
                  "Some files of this recording are gone, deleted to stay within --max-size or by "
                  "hand. The figures cover the rest.",
                  Loss::Figures);
    } else if (segment_ && segment_->ends_within_chunk()) {
      sink.notice(since,
                  format("{}{}, so some samples are missing.", base_name(path_.segment(number - 1)),
                         kIsCutShort),
                  Loss::Figures);
    }
    segment_ = std::make_unique<Segment>(std::move(file), name, segment_.get());
    progress.begin_segment(number);
    if (!segment_->read(sink, progress, deadline)) return false;
  }
  return true;
}

bool tells_of_damage(std::string_view notice) {
  return notice.find(kIsDamaged) != notice.npos || notice.find(kIsCutShort) != notice.npos;
}

std::optional<RunHeader> read_header(const RecordingPath& path) {
  std::optional<RunHeader> header;
  const auto read_from = [&](int number) {
    FrameFile file(open_segment(path.segment(number)));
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
  FrameFile file(open_segment(path.segment(numbers.back())));
  for (auto frame = file.find(0); frame; frame = file.find(frame->end())) {
    const auto payload = frame->type == FrameType::Ending ? file.payload(*frame) : std::nullopt;
    if (payload) decodes([&] { ending = decode_ending(*payload); });
  }
  return ending;
}

}  // namespace rv
