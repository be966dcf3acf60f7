#include "analysis/history/rank_history.hpp"

namespace rv {
namespace {

TimeGrid grid_for_ranks(const TimeGrid& finest, std::size_t ranks) {
  constexpr std::size_t kMostCells = 130'000;
  // A share of time needs a number of stack samples to mean anything.
  const Nanos narrowest = std::min(kSecond, (finest.end - finest.begin) / 40);
  return TimeGrid::covering(finest.begin, finest.end, std::max(finest.width, narrowest),
                            std::clamp<std::size_t>(kMostCells / (ranks + 1), 16, 720));
}

}  // namespace

RankHistory::RankHistory(const TimeGrid& finest, std::size_t ranks)
    : grid_(grid_for_ranks(finest, ranks)) {
  for (auto& cells : cells_) cells.resize(ranks * grid_.size());
}

void RankHistory::add(Figure figure, std::size_t row, Nanos from, Nanos to, double value,
                      Nanos weight) {
  grid_.spread(from, to, [&](std::size_t slot, Nanos overlap) {
    Cell& cell = cells_.at(figure)[row * grid_.size() + slot];
    const double part = to_seconds(weight) * overlap / (to - from);
    cell.weighted_sum += value * part;
    cell.weight += part;
  });
}

std::optional<double> RankHistory::mean(std::size_t figure, std::size_t row,
                                        std::size_t slot) const {
  const Cell& cell = cells_.at(figure)[row * grid_.size() + slot];
  return cell.weight > 0 ? std::optional(cell.weighted_sum / cell.weight) : std::nullopt;
}

}  // namespace rv
