#pragma once

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "model/time.hpp"
#include "probes/python/code/code_object.hpp"
#include "probes/python/interpreter/remote_memory.hpp"

namespace rv::python {

// The cached code objects that may be used without checking them against the process. It is looked
// up for every frame of every stack, with cold CPU caches, so it is one flat hash table.
class TrustedCodes {
 public:
  struct Slot {
    Address address = 0;
    Address globals = 0;
    Nanos until = 0;
    const CodeObject* code = nullptr;
  };

  const CodeObject* find(Address address, Address globals, Nanos now) {
    const std::size_t place = place_of(address);
    const Slot& slot = slots_[place];
    if (slot.globals != globals || now >= slot.until) return nullptr;
    found_lately_[place / 64] |= std::uint64_t{1} << place % 64;
    return slot.code;
  }

  // Each frame's look-up depends on the last, so their waits for memory would add up. Fetching the
  // likely entries beforehand lets the waits overlap.
  void prefetch_recent() {
    for (std::size_t word = 0; word < found_lately_.size(); ++word) {
      for (std::uint64_t bits = found_lately_[word] | found_earlier_[word]; bits != 0;
           bits &= bits - 1) {
        const auto* code =
            reinterpret_cast<const char*>(slots_[64 * word + std::countr_zero(bits)].code);
        __builtin_prefetch(code);
        __builtin_prefetch(code + 63);
      }
    }
    if (++prefetches_ % kRoundsRemembered != 0) return;
    found_earlier_.swap(found_lately_);
    std::ranges::fill(found_lately_, 0);
  }

  void set(const Slot& slot) {
    Slot& place = slots_[place_of(slot.address)];
    if (place.address == 0) ++used_;
    place = slot;
    if (used_ <= slots_.size() * 5 / 8) return;
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (old.address != 0) slots_[place_of(old.address)] = old;
    }
    found_lately_ = found_earlier_ = Bits(slots_.size() / 64 + 1);
  }

 private:
  using Bits = std::vector<std::uint64_t>;  // One for each slot.

  static constexpr unsigned kRoundsRemembered = 4;

  // Returns the index of the address's slot, or of the empty slot that it would take.
  std::size_t place_of(Address address) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t place = (address * 0x9E3779B97F4A7C15ULL >> 32) & mask;
    while (slots_[place].address != address && slots_[place].address != 0) {
      place = (place + 1) & mask;
    }
    return place;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);  // A power of two, and never full.
  std::size_t used_ = 0;
  Bits found_lately_ = Bits(1);
  Bits found_earlier_ = Bits(1);
  unsigned prefetches_ = 0;
};

}  // namespace rv::python
