#pragma once

#include <cstddef>
#include <optional>

#include "analysis/series/series.hpp"

// Estimates noise by the method of batch means. Each point of a series is one batch, and those with
// no weight are left out.
namespace rv {

inline constexpr std::size_t kFewestBatches = 5;
inline constexpr std::size_t kMostBatches = 16;

// Returns the two-sided 99% quantile of Student's t distribution. Past 15 degrees it errs high.
double student_t(std::size_t freedom);

double mean_of(const Series& batches);

// Returns half the width of the 99% interval of mean_of(), or nothing with too few batches.
std::optional<double> noise_of_mean(const Series& batches);

// Does the same for the highest value, given a series of each batch's highest.
std::optional<double> noise_of_peak(const Series& peaks);

}  // namespace rv
