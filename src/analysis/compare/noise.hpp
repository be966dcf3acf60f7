#pragma once

#include <cstddef>
#include <optional>
#include <span>

namespace rv {

inline constexpr std::size_t kFewestBatches = 5;
inline constexpr std::size_t kMostBatches = 16;

// A figure's mean over one stretch of a run. With no weight, it was not measured there.
struct BatchMean {
  double value = 0;
  double weight = 0;
};

double mean_of(std::span<const BatchMean> batches);

// Half the width of the 99% interval of mean_of(). Empty with too few batches.
std::optional<double> noise_of_mean(std::span<const BatchMean> batches);

// The same for the highest value, given the highest of each batch.
std::optional<double> noise_of_peak(std::span<const BatchMean> peaks);

}  // namespace rv
