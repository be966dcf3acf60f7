#include "store/recording_reader.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "store/encoding/messages.hpp"
#include "store/segment_reader.hpp"

namespace rv {
namespace {

using wire::decodes;

constexpr std::string_view kIsCutShort = " is cut short";

// A pipe in a file's place must not hold up the reader.
Fd open_segment(const std::string& path) {
  return Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::optional<RunHeader> header_in(FrameFile& file) {
  std::optional<RunHeader> header;
  const auto frame = file.find(0);
  const auto payload =
      frame && frame->type == FrameType::Header ? file.payload(*frame) : std::nullopt;
  if (payload) decodes([&] { header = decode_header(*payload); });
  return header;
}

std::optional<RunEnding> ending_in(FrameFile& file) {
  std::optional<RunEnding> ending;
  const auto frame = file.find_before(file.size());
  const auto payload =
      frame && frame->type == FrameType::Ending ? file.payload(*frame) : std::nullopt;
  if (payload) decodes([&] { ending = decode_ending(*payload); });
  return ending;
}

}  // namespace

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
    segment_ = std::make_unique<SegmentReader>(std::move(file), name, segment_.get());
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
    header = header_in(file);
    return header.has_value();
  };
  return read_from(0) || std::ranges::any_of(path.segments(), read_from) ? header : std::nullopt;
}

HeaderAndEnding read_header_and_ending(const RecordingPath& path) {
  const std::vector<int> numbers = path.listed.empty() ? path.segments() : path.listed;
  if (numbers.empty()) return {};
  // Every file starts with the header.
  FrameFile file(open_segment(path.segment(numbers.back())));
  const auto header = header_in(file);
  return {header ? header : read_header(path), ending_in(file)};
}

}  // namespace rv
