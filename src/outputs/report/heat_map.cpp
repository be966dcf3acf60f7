#include "outputs/report/heat_map.hpp"

#include <cmath>

namespace rv::report {

std::vector<HeatMap> make_heat_maps(const RankHistory& history, std::size_t ranks) {
  constexpr int kBase = 64;
  const std::size_t slots = history.grid().size();
  std::vector<HeatMap> maps;
  for (std::size_t figure = 0; figure < RankHistory::kFigures; ++figure) {
    std::vector<std::optional<double>> values(ranks * slots);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = history.mean(figure, i / slots, i % slots);
    const double most = values.empty() ? 0 : std::ranges::max(values).value_or(0);
    if (most <= 0) continue;
    HeatMap& map = maps.emplace_back(HeatMap{&rank_figures().at(figure), most});
    for (const std::optional<double>& value : values) {
      const long level = std::lround(std::max(value.value_or(0), 0.0) / most * (kBase * kBase - 1));
      map.cells += value ? static_cast<char>('?' + level / kBase) : ' ';
      map.cells += value ? static_cast<char>('?' + level % kBase) : ' ';
    }
  }
  return maps;
}

}  // namespace rv::report
