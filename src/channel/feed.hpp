#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rv::channel {

// A recorder's latest samples, in shared memory, so that reading one never waits for it. Positions
// count from 1. There is one writer, and all zeros is the empty state.
class Feed {
 public:
  static constexpr std::size_t kLength = 32;
  static constexpr std::size_t kLongestSample = 64 << 10;

  void publish(std::string_view sample);

  std::uint64_t newest() const { return newest_; }
  // Empty if it has been overwritten, or is yet to come.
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
