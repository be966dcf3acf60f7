#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/history/series.hpp"
#include "outputs/report/tracks.hpp"

namespace rv::report {

// A line's values as the page reads them: a field for each slot, between commas. A field is empty
// for a gap, "=" for the one before it, and else "MEAN" or "MEAN MIN MAX".
// `series` has an entry for each of the track's lines.
std::vector<std::string> track_as_text(const Track& track, std::span<const Series> series,
                                       const TimeGrid& grid, std::size_t recordings);

}  // namespace rv::report
