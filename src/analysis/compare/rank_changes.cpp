#include "analysis/compare/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/series/combine.hpp"

namespace rv {
namespace {

double deviation_of(const RankChange& change) {
  return std::abs(change.after - change.before - change.usual_change);
}

// The ranks' own scatter is the noise here.
void keep_outliers(std::vector<RankChange>& changes) {
  constexpr double kOddInDeviations = 8;
  constexpr double kOddShare = 0.2;
  std::vector<double> values(changes.size());
  std::ranges::transform(changes, values.begin(),
                         [](const RankChange& one) { return one.after - one.before; });
  const double usual = median(values);
  for (RankChange& one : changes) one.usual_change = usual;
  std::ranges::transform(changes, values.begin(), deviation_of);
  const double noise = kOddInDeviations * median(values);
  std::erase_if(changes, [&](const RankChange& one) {
    const double size = one.figure->unit == Unit::Percent ? 0 : std::min(one.before, one.after);
    return deviation_of(one) < std::max({one.figure->least_difference, noise, kOddShare * size});
  });
}

}  // namespace

std::vector<RankChange> find_rank_changes(const std::vector<RankSummary>& before,
                                          const std::vector<RankSummary>& after) {
  std::map<int, const RankSummary*> earlier;
  for (const RankSummary& rank : before) earlier[rank.rank] = &rank;
  std::vector<RankChange> odd;
  std::map<int, double> oddness;
  for (const RankFigure& figure : rank_figures()) {
    std::vector<RankChange> changes;
    for (const RankSummary& rank : after) {
      const auto found = earlier.find(rank.rank);
      const auto was = found == earlier.end() ? std::nullopt : found->second->*figure.value;
      const auto is = rank.*figure.value;
      if (was && is) changes.push_back({rank.rank, rank.host, &figure, *was, *is});
    }
    // With two ranks, neither can be called the outlier.
    if (changes.size() < 3) continue;
    keep_outliers(changes);
    for (const RankChange& one : changes) {
      oddness[one.rank] = std::max(oddness[one.rank], deviation_of(one) / figure.least_difference);
      odd.push_back(one);
    }
  }
  std::ranges::stable_sort(
      odd, {}, [&](const RankChange& one) { return std::pair(-oddness[one.rank], one.rank); });
  return odd;
}

}  // namespace rv
