#include "analysis/history/time_grid.hpp"

#include <array>

namespace rv {

TimeGrid TimeGrid::covering(Nanos begin, Nanos end, Nanos narrowest, std::size_t most_slots) {
  constexpr std::array kRoundMillis{1,      2,      5,       10,      20,     50,     100,
                                    200,    500,    1000,    2000,    5000,   10'000, 20'000,
                                    30'000, 60'000, 120'000, 300'000, 600'000};
  TimeGrid grid{begin, std::max(end, begin + kMillisecond)};
  const auto fits = [&] { return grid.width >= narrowest && grid.size() <= most_slots; };
  for (const int millis : kRoundMillis) {
    grid.width = millis * kMillisecond;
    if (fits()) return grid;
  }
  while (!fits()) grid.width += kRoundMillis.back() * kMillisecond;
  return grid;
}

}  // namespace rv
