#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <optional>
#include <string_view>

#include "channel/shared_marks.hpp"

namespace rv::library {

// Gives names numbers from 0. It has no lock, so no thread waits and a fork cannot inherit a held
// lock. Two threads that add the same name at once may use up two numbers. It must have static
// storage, which zeroes it.
template <std::size_t kCount, std::size_t kLength>
class NameTable {
 public:
  // Empty when the table is full. A long name is cut.
  std::optional<std::size_t> number_of(std::string_view name) {
    name = cut(name);
    std::optional<std::size_t> claimed;
    for (std::size_t place = std::hash<std::string_view>()(name);; ++place) {
      auto& bucket = buckets_[place % buckets_.size()];
      std::uint32_t entry = bucket.load(std::memory_order_acquire);
      if (entry == 0) {
        if (!claimed) claimed = claim(name);
        if (!claimed || bucket.compare_exchange_strong(entry, *claimed + 1)) return claimed;
      }
      if (names_[entry - 1].get() == name) return entry - 1;
    }
  }

  std::optional<std::string_view> name_of(std::size_t number) const { return names_[number].get(); }

 private:
  // Shortens a name, but never in the middle of a UTF-8 character.
  static std::string_view cut(std::string_view name) {
    if (name.size() <= kLength) return name;
    std::size_t length = kLength;
    while (length > kLength - 3 && (name[length] & 0xc0) == 0x80) --length;
    return name.substr(0, length);
  }

  std::optional<std::size_t> claim(std::string_view name) {
    const std::size_t number = claimed_++;
    if (number >= kCount) return std::nullopt;
    names_[number].set(name);
    return number;
  }

  std::array<std::atomic<std::uint32_t>, 2 * kCount> buckets_;  // 0, or a number plus one.
  std::array<channel::WriteOnceName<kLength>, kCount> names_;
  std::atomic<std::size_t> claimed_;
};

}  // namespace rv::library
