#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "os/file.hpp"

namespace rv {

// docs/format.md describes the format that this folder writes and reads.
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
};

void append_frame(std::string& bytes, FrameType type, std::string_view payload);

struct FramePlace {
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

  // The first frame at or after `offset`; it is further on only if there is damage in between.
  // Empty when the rest is not written yet.
  std::optional<FramePlace> find(std::uint64_t offset);

  // Empty if the checksum does not match. Valid until the next call.
  std::optional<std::string_view> payload(const FramePlace& frame);

  // Forgets what was read ahead, which may since have been filled in.
  void refresh() { std::string().swap(window_); }

 private:
  // Shorter than `size` at the end of the file.
  std::string_view bytes_at(std::uint64_t offset, std::size_t size);

  Fd file_;
  std::string window_;
  std::uint64_t window_offset_ = 0;
};

}  // namespace rv
