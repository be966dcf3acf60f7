#include "outputs/check/nearest_path.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "model/text.hpp"

namespace rv {
namespace {

constexpr auto kUsualWords = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"peak", "max"},
    {"maximum", "max"},
    {"minimum", "min"},
    {"avg", "mean"},
    {"average", "mean"},
    {"median", "p50"},
    {"last", "final"},
});

// An edit distance in which leaving a part out, the usual mistake, costs less than a wrong letter.
int distance(std::string_view given, std::string_view path) {
  constexpr int kWrong = 10;
  constexpr int kGap = 6;  // And 1 for each letter in it.
  struct Cost {
    int best = 0;
    int in_gap = 0;
  };
  std::vector<Cost> costs(given.size() + 1);
  for (std::size_t i = 0; i < costs.size(); ++i) {
    costs[i].best = kWrong * static_cast<int>(i);
    costs[i].in_gap = costs[i].best + kGap;
  }
  for (const char letter : path) {
    int diagonal = 0;
    for (std::size_t i = 0; i < costs.size(); ++i) {
      Cost& cost = costs[i];
      cost.in_gap = 1 + std::min(cost.in_gap, cost.best + kGap);
      int best = cost.in_gap;
      if (i > 0) {
        best = std::min(
            {best, costs[i - 1].best + kWrong, diagonal + (given[i - 1] == letter ? 0 : kWrong)});
      }
      diagonal = std::exchange(cost.best, best);
    }
  }
  return costs.back().best;
}

}  // namespace

std::string nearest_path(std::vector<std::string> keys, const std::vector<std::string>& paths) {
  for (std::string& key : keys) {
    for (const auto& [word, ours] : kUsualWords) {
      if (key == word) key = ours;
    }
  }
  const std::string given = to_lower(join(keys, "."));
  std::vector<int> distances;
  distances.reserve(paths.size());
  for (const std::string& path : paths) {
    // Budgets are most often about a maximum, and hardly ever about a limit.
    constexpr int kAgainstLimit = 30;
    const bool is_unasked_limit = path.starts_with("limits.") && !given.starts_with("lim");
    distances.push_back(2 * distance(given, to_lower(path)) - (path.ends_with(".max") ? 1 : 0) +
                        (is_unasked_limit ? kAgainstLimit : 0));
  }
  return paths.at(std::ranges::min_element(distances) - distances.begin());
}

}  // namespace rv
