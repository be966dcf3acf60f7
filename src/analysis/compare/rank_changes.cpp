#include "analysis/compare/rank_changes.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace rv {
namespace {

double middle_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double excess_of(const RankChange& change) {
  return std::abs(change.after - change.before - change.usual_change);
}

// The ranks' own scatter is the noise here.
void keep_the_odd(std::vector<RankChange>& changes) {
  constexpr double kOddInDeviations = 8;
  constexpr double kOddShare = 0.2;
  std::vector<double> values(changes.size());
  std::ranges::transform(changes, values.begin(),
                         [](const RankChange& one) { return one.after - one.before; });
  const double usual = middle_of(values);
  for (RankChange& one : changes) one.usual_change = usual;
  std::ranges::transform(changes, values.begin(), excess_of);
  const double noise = kOddInDeviations * middle_of(values);
  std::erase_if(changes, [&](const RankChange& one) {
    const double size = one.figure->unit == Unit::Percent ? 0 : std::min(one.before, one.after);
    return excess_of(one) < std::max({one.figure->least_difference, noise, kOddShare * size});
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
    // Of two, neither is the odd one.
    if (changes.size() < 3) continue;
    keep_the_odd(changes);
    for (const RankChange& one : changes) {
      oddness[one.rank] = std::max(oddness[one.rank], excess_of(one) / figure.least_difference);
      odd.push_back(one);
    }
  }
  std::ranges::stable_sort(
      odd, {}, [&](const RankChange& one) { return std::pair(-oddness[one.rank], one.rank); });
  return odd;
}

}  // namespace rv
