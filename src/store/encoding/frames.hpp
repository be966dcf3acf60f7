#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "os/file.hpp"

namespace rv {

// docs/internals/format.md describes the recording format.
inline constexpr std::uint32_t kFormatVersion = 1;
inline constexpr std::size_t kLargestPayload = std::size_t{32} << 20;

// Readers skip the types that they do not know.
enum class FrameType : std::uint8_t {
  Header = 1,
  ChunkStart = 2,
  Detail = 3,
  Event = 4,
  Rollup = 5,
  Ending = 6,
  Observation = 7,
  Listing = 8,  // Only in a file of its own.
  Index = 9,
  Total = 10,
};

// Such a frame only repeats what others say, so a reader that goes through the file needs none.
inline bool is_for_seeking(FrameType type) {
  return type == FrameType::Index || type == FrameType::Total;
}

void append_frame(std::string& bytes, FrameType type, std::string_view payload);

struct FrameLocation {
  FrameType type = FrameType::Header;
  std::uint64_t offset = 0;
  std::uint32_t payload_size = 0;
  std::uint32_t checksum = 0;

  std::uint64_t end() const;
};

// Reads the head of the frame that `bytes` start with. `offset` is where they lie in their file.
std::optional<FrameLocation> parse_frame_head(std::string_view bytes, std::uint64_t offset);

// Finds frames in a file that may be growing, cut short or damaged.
class FrameFile {
 public:
  explicit FrameFile(Fd file) : file_(std::move(file)) {}

  // Returns the first frame at or after `offset`. It starts later than `offset` only if the bytes
  // between are damaged. Empty if the rest of the file is not written yet.
  std::optional<FrameLocation> find(std::uint64_t offset);
  // Returns the last frame that starts before `offset`. It is for the end of a file, since it keeps
  // all that lies after that frame in memory.
  std::optional<FrameLocation> find_before(std::uint64_t offset);

  // Both are empty if the checksum does not match. Valid until the next call.
  std::optional<std::string_view> payload(const FrameLocation& frame);
  std::optional<std::string_view> payload_at(std::uint64_t offset, FrameType type);

  // The size when it was first needed since refresh().
  std::uint64_t size();
  // Drops what was read ahead, because the file may have changed since.
  void refresh();
  // Keeps the kernel from reading ahead through the parts that will be skipped.
  void expect_jumps(bool jumps) const;

 private:
  // The result is shorter than `count` at the end of the file.
  std::string_view bytes_at(std::uint64_t offset, std::size_t count);
  void append_from_file(std::string& bytes, std::uint64_t offset, std::size_t count);

  Fd file_;
  std::optional<std::uint64_t> size_;
  std::string window_;
  std::uint64_t window_offset_ = 0;
  std::string tail_;  // The last bytes of the file.
};

}  // namespace rv
