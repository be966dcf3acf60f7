#include "store/encoding/frames.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace rv {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMarker = "\xF5RV";
constexpr std::size_t kTypeAt = 3;
constexpr std::size_t kSizeAt = 4;
constexpr std::size_t kChecksumAt = 8;
constexpr std::size_t kHeadCheckAt = 12;
constexpr std::size_t kHeadSize = 14;
constexpr std::size_t kSmallestRead = 4096;

std::uint32_t checksum_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

template <class Integer>
void append_integer(std::string& bytes, Integer value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class Integer>
Integer integer_at(std::string_view bytes, std::size_t offset) {
  Integer value{};
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

}  // namespace

// A frame's head has its own checksum, so that a payload can be skipped without being read.
std::optional<FrameLocation> parse_frame_head(std::string_view bytes, std::uint64_t offset) {
  const std::string_view head = bytes.substr(0, kHeadSize);
  if (head.size() < kHeadSize || !head.starts_with(kMarker)) return std::nullopt;
  const auto check = static_cast<std::uint16_t>(checksum_of(head.substr(0, kHeadCheckAt)));
  const auto size = integer_at<std::uint32_t>(head, kSizeAt);
  if (check != integer_at<std::uint16_t>(head, kHeadCheckAt) || size > kLargestPayload) {
    return std::nullopt;
  }
  return FrameLocation{static_cast<FrameType>(head[kTypeAt]), offset, size,
                       integer_at<std::uint32_t>(head, kChecksumAt)};
}

void append_frame(std::string& bytes, FrameType type, std::string_view payload) {
  const std::size_t start = bytes.size();
  bytes += kMarker;
  append_integer(bytes, static_cast<std::uint8_t>(type));
  append_integer(bytes, static_cast<std::uint32_t>(payload.size()));
  append_integer(bytes, checksum_of(payload));
  append_integer(bytes,
                 static_cast<std::uint16_t>(checksum_of(std::string_view(bytes).substr(start))));
  bytes += payload;
}

std::uint64_t FrameLocation::end() const {
  return offset + kHeadSize + payload_size;
}

std::optional<FrameLocation> FrameFile::find(std::uint64_t offset) {
  while (true) {
    const std::string_view ahead = bytes_at(offset, kHeadSize);
    if (ahead.size() < kHeadSize) return std::nullopt;
    if (const auto frame = parse_frame_head(ahead, offset)) return frame;
    const std::string_view rest = bytes_at(offset, kSmallestRead);
    offset += std::min(rest.find(kMarker.front(), 1), rest.size());
  }
}

std::optional<FrameLocation> FrameFile::find_before(std::uint64_t offset) {
  constexpr std::size_t kLongestTail = 4 << 20;
  for (offset = std::min(offset, size()); offset > 0;) {
    const std::uint64_t tail_offset = size() - tail_.size();
    if (offset <= tail_offset) {
      const std::size_t count =
          std::min<std::uint64_t>(std::max(tail_.size(), kSmallestRead), tail_offset);
      std::string earlier;
      if (tail_.size() < kLongestTail) append_from_file(earlier, tail_offset - count, count);
      if (earlier.size() < count) break;
      tail_.insert(0, earlier);
      continue;
    }
    const std::size_t at = tail_.rfind(kMarker.front(), offset - tail_offset - 1);
    offset = tail_offset + (at == std::string::npos ? 0 : at);
    if (const auto frame = parse_frame_head(bytes_at(offset, kHeadSize), offset)) return frame;
  }
  return std::nullopt;
}

std::optional<std::string_view> FrameFile::payload(const FrameLocation& frame) {
  const std::string_view bytes = bytes_at(frame.offset + kHeadSize, frame.payload_size);
  if (bytes.size() < frame.payload_size || checksum_of(bytes) != frame.checksum)
    return std::nullopt;
  return bytes;
}

std::optional<std::string_view> FrameFile::payload_at(std::uint64_t offset, FrameType type) {
  const auto frame = parse_frame_head(bytes_at(offset, kHeadSize), offset);
  return frame && frame->type == type ? payload(*frame) : std::nullopt;
}

std::uint64_t FrameFile::size() {
  if (struct stat status{}; !size_) size_ = fstat(file_.get(), &status) == 0 ? status.st_size : 0;
  return *size_;
}

void FrameFile::refresh() {
  size_.reset();
  std::string().swap(window_);
  std::string().swap(tail_);
}

void FrameFile::expect_jumps(bool jumps) const {
  posix_fadvise(file_.get(), 0, 0, jumps ? POSIX_FADV_RANDOM : POSIX_FADV_NORMAL);
}

// Reads grow while they follow one another. The window keeps what came before, because a reader
// looks ahead to the end of a chunk and then comes back.
std::string_view FrameFile::bytes_at(std::uint64_t offset, std::size_t count) {
  constexpr std::size_t kLargestReadAhead = 256 << 10;
  constexpr std::size_t kMostKeptBehind = 1 << 20;
  if (offset >= size()) return {};
  if (const std::uint64_t tail_offset = size() - tail_.size(); offset >= tail_offset)
    return std::string_view(tail_).substr(offset - tail_offset, count);
  const std::uint64_t window_end = window_offset_ + window_.size();
  if (offset < window_offset_ || std::min(offset + count, size()) > window_end) {
    const bool follows = offset >= window_offset_ && offset <= window_end + kSmallestRead;
    const std::size_t ahead =
        follows ? std::clamp(window_.size(), kSmallestRead, kLargestReadAhead) : kSmallestRead;
    if (!follows || offset - window_offset_ > kMostKeptBehind) {
      window_.clear();
      window_offset_ = offset;
    }
    const std::uint64_t from = window_offset_ + window_.size();
    append_from_file(window_, from,
                     std::min(std::max(offset + count, from + ahead), size()) - from);
  }
  return std::string_view(window_).substr(std::min(offset - window_offset_, window_.size()), count);
}

void FrameFile::append_from_file(std::string& bytes, std::uint64_t offset, std::size_t count) {
  const std::size_t before = bytes.size();
  bytes.resize(before + count);
  const ssize_t read = pread(file_.get(), &bytes[before], count, static_cast<off_t>(offset));
  bytes.resize(before + std::max<ssize_t>(read, 0));
}

}  // namespace rv
