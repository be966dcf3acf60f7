#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/history/rank_fold.hpp"
#include "outputs/report/tracks.hpp"

// Encodes series as the report's page reads them.
namespace rv::report {

// Gives each line a field for each slot, between commas. A field is empty for a gap, "=" for the
// one before it, and else "MEAN" or "MEAN MIN MAX". `resamplers` has an entry for each of the
// track's lines.
std::vector<std::string> track_as_text(const Track& track, std::span<const Resampler> resamplers,
                                       const TimeGrid& grid, std::size_t recordings);

// One figure of every rank over time.
struct HeatMap {
  double most = 0;  // It is 0 if the figure was never measured.
  // Rank by rank, two characters a slot: the digits of a share of `most`, out of 4095, in base 64,
  // with '?' for 0. Two spaces are a gap.
  std::string cells;
};

HeatMap make_heat_map(const std::vector<Resampler>& rows);

}  // namespace rv::report
