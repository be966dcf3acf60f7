#pragma once

#include <algorithm>
#include <cstddef>

#include "model/time.hpp"

namespace rv {

// A stretch of a run, cut into slots of one width. Times count from the start of the attempt.
struct TimeGrid {
  Nanos begin = 0;
  Nanos end = 0;  // The last slot may be cut short.
  Nanos width = kSecond;

  // The narrowest round width that is at least `narrowest` and needs at most `most_slots`.
  static TimeGrid covering(Nanos begin, Nanos end, Nanos narrowest, std::size_t most_slots);

  std::size_t size() const { return std::max<Nanos>((end - begin + width - 1) / width, 1); }

  // Calls visit(slot, overlap) for each slot that the time between `from` and `to` overlaps.
  template <class Visit>
  void spread(Nanos from, Nanos to, Visit visit) const {
    from = std::max(from, begin);
    to = std::min(to, end);
    while (from < to) {
      const Nanos slot = (from - begin) / width;
      const Nanos stop = std::min(to, begin + (slot + 1) * width);
      visit(static_cast<std::size_t>(slot), stop - from);
      from = stop;
    }
  }
};

}  // namespace rv
