#pragma once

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

  const CodeObject* find(Address address, Address globals, Nanos now) const {
    const Slot& slot = slots_[place_of(address)];
    return slot.globals == globals && now < slot.until ? slot.code : nullptr;
  }

  void prefetch(Address address) const { __builtin_prefetch(&slots_[first_place_of(address)]); }

  void set(const Slot& slot) {
    Slot& place = slots_[place_of(slot.address)];
    if (place.address == 0) ++used_;
    place = slot;
    if (used_ <= slots_.size() * 5 / 8) return;
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (old.address != 0) slots_[place_of(old.address)] = old;
    }
  }

 private:
  std::size_t first_place_of(Address address) const {
    return (address * 0x9E3779B97F4A7C15ULL >> 32) & (slots_.size() - 1);
  }

  // Returns the index of the address's slot, or of the empty slot that it would take.
  std::size_t place_of(Address address) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t place = first_place_of(address);
    while (slots_[place].address != address && slots_[place].address != 0) {
      place = (place + 1) & mask;
    }
    return place;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);  // A power of two, and never full.
  std::size_t used_ = 0;
};

}  // namespace rv::python
