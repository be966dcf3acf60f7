#include "analysis/compare/noise.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

namespace rv {
namespace {

std::vector<Series::Point> measured(const Series& batches) {
  std::vector<Series::Point> kept = batches.points();
  std::erase_if(kept, [](const Series::Point& batch) { return batch.weight <= 0; });
  return kept;
}

double upper_median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

double square(double value) {
  return value * value;
}

double weighted_mean(std::span<const Series::Point> batches) {
  double sum = 0;
  double weight = 0;
  for (const Series::Point& batch : batches) {
    sum += batch.mean * batch.weight;
    weight += batch.weight;
  }
  return weight > 0 ? sum / weight : 0;
}

}  // namespace

double student_t(std::size_t freedom) {
  constexpr std::array kQuantiles{63.66, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355,
                                  3.250, 3.169, 3.106, 3.055, 3.012, 2.977, 2.947};
  return kQuantiles.at(std::min(freedom, kQuantiles.size()) - 1);
}

double mean_of(const Series& batches) {
  return weighted_mean(batches.points());
}

// A job has stages, such as start-up, which every run of it repeats. So the batches are cut where
// they jump, and scatter is measured within each stage. What is uncertain about a jump is its
// time, which is taken to be anywhere within a batch.
std::optional<double> noise_of_mean(const Series& batches) {
  constexpr double kJumpInMedians = 5;
  const std::vector<Series::Point> all = measured(batches);
  if (all.size() < kFewestBatches) return std::nullopt;
  std::vector<double> jumps;
  for (std::size_t i = 1; i < all.size(); ++i)
    jumps.push_back(std::abs(all[i].mean - all[i - 1].mean));
  const double largest_in_stage = kJumpInMedians * upper_median(jumps);

  double weight = 0;
  double scatter = 0;
  double timing = 0;
  std::size_t freedom = 0;
  for (std::size_t begin = 0, end = 1; end <= all.size(); ++end) {
    if (end < all.size()) {
      if (jumps[end - 1] <= largest_in_stage) continue;
      timing += square(jumps[end - 1] * std::min(all[end - 1].weight, all[end].weight)) / 12;
    }
    const auto stage = std::span(all).subspan(begin, end - begin);
    const double level = weighted_mean(stage);
    for (const Series::Point& batch : stage) {
      scatter += square(batch.weight * (batch.mean - level));
      weight += batch.weight;
    }
    freedom += stage.size() - 1;
    begin = end;
  }
  return student_t(freedom) * std::sqrt(scatter * all.size() / freedom + timing) / weight;
}

// Second differences ignore steady growth, and their median ignores a few jumps.
std::optional<double> noise_of_peak(const Series& peaks) {
  const double median_in_deviations = 0.6745 * std::sqrt(6.0);
  const std::vector<Series::Point> all = measured(peaks);
  if (all.size() < kFewestBatches) return std::nullopt;
  std::vector<double> bends;
  for (std::size_t i = 2; i < all.size(); ++i)
    bends.push_back(std::abs(all[i].mean - 2 * all[i - 1].mean + all[i - 2].mean));
  return student_t(all.size() - 1) * upper_median(bends) / median_in_deviations;
}

}  // namespace rv
