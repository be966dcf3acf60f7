#include "store/encoding/frames.hpp"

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

// A frame's head has its own checksum, so that a payload can be skipped without being read.
std::optional<FrameLocation> parse_head(std::string_view head, std::uint64_t offset) {
  if (!head.starts_with(kMarker)) return std::nullopt;
  const auto check = static_cast<std::uint16_t>(checksum_of(head.substr(0, kHeadCheckAt)));
  const auto size = integer_at<std::uint32_t>(head, kSizeAt);
  if (check != integer_at<std::uint16_t>(head, kHeadCheckAt) || size > kLargestPayload) {
    return std::nullopt;
  }
  return FrameLocation{static_cast<FrameType>(head[kTypeAt]), offset, size,
                       integer_at<std::uint32_t>(head, kChecksumAt)};
}

}  // namespace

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
    const std::string_view head = bytes_at(offset, kHeadSize);
    if (head.size() < kHeadSize) return std::nullopt;
    if (const auto frame = parse_head(head, offset)) return frame;
    const std::size_t next = window_.find(kMarker.front(), offset - window_offset_ + 1);
    offset = window_offset_ + std::min(next, window_.size());
  }
}

std::optional<std::string_view> FrameFile::payload(const FrameLocation& frame) {
  const std::string_view bytes = bytes_at(frame.offset + kHeadSize, frame.payload_size);
  if (bytes.size() < frame.payload_size || checksum_of(bytes) != frame.checksum)
    return std::nullopt;
  return bytes;
}

std::string_view FrameFile::bytes_at(std::uint64_t offset, std::size_t size) {
  constexpr std::size_t kReadAhead = 128 * 1024;
  if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
    struct stat status{};
    const std::uint64_t file_size = fstat(file_.get(), &status) == 0 ? status.st_size : 0;
    window_offset_ = offset;
    window_.resize(std::min<std::uint64_t>(std::max(size, kReadAhead),
                                           file_size - std::min(offset, file_size)));
    const ssize_t count = window_.empty() ? 0
                                          : pread(file_.get(), window_.data(), window_.size(),
                                                  static_cast<off_t>(offset));
    window_.resize(std::max<ssize_t>(count, 0));
  }
  return std::string_view(window_).substr(offset - window_offset_, size);
}

}  // namespace rv
