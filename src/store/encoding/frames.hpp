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
};

void append_frame(std::string& bytes, FrameType type, std::string_view payload);

struct FrameLocation {
  FrameType type = FrameType::Header;
  std::uint64_t offset = 0;
  std::uint32_t payload_size = 0;
  std::uint32_t checksum = 0;

  std::uint64_t end() const;
};

// Finds frames in a file that may be growing, cut short or damaged.
class FrameFile {
 public:
  explicit FrameFile(Fd file) : file_(std::move(file)) {}

  // Returns the first frame at or after `offset`. It starts later than `offset` only if the bytes
  // between are damaged. Empty if the rest of the file is not written yet.
  std::optional<FrameLocation> find(std::uint64_t offset);

  // Empty if the checksum does not match. Valid until the next call.
  std::optional<std::string_view> payload(const FrameLocation& frame);

  // Drops the read-ahead buffer, because the file may have changed since it was filled.
  void refresh() { std::string().swap(window_); }

 private:
  // The result is shorter than `size` at the end of the file.
  std::string_view bytes_at(std::uint64_t offset, std::size_t size);

  Fd file_;
  std::string window_;
  std::uint64_t window_offset_ = 0;
};

}  // namespace rv
