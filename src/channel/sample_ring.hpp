#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rv::channel {

// A ring of a recorder's latest samples, in shared memory so that the job can read them without
// waiting. Positions count from 1. There is one writer. Zeroed memory is a valid empty state.
class SampleRing {
 public:
  static constexpr std::size_t kLength = 32;
  static constexpr std::size_t kLongestSample = 64 << 10;

  void publish(std::string_view sample);

  std::uint64_t newest() const { return newest_; }
  // Empty if that sample has been overwritten, or has not been written yet.
  std::optional<std::string> at(std::uint64_t position) const;

 private:
  struct Slot {
    std::atomic<std::uint64_t> position;  // 0 while it is being written.
    std::atomic<std::uint64_t> size;
    std::array<char, kLongestSample> bytes;
  };

  std::atomic<std::uint64_t> newest_;
  std::array<Slot, kLength> slots_;
};

}  // namespace rv::channel
