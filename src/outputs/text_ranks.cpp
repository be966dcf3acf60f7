#include "outputs/text_ranks.hpp"

#include <algorithm>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/text_layout.hpp"

namespace rv {
namespace {

std::string oddities_within(const RankSummary& rank, std::size_t width) {
  std::vector<std::string> oddities = rank.oddities;
  while (oddities.size() > 1 && join(oddities, ", ").size() > width) oddities.pop_back();
  return join(oddities, ", ");
}

}  // namespace

std::string ranks_as_text(const Summary& summary) {
  constexpr std::size_t kMostShown = 5;
  const std::vector<RankSummary>& ranks = summary.ranks;
  if (ranks.size() < 2) return "";
  std::vector<RankFigure> figures = rank_figures();
  std::erase_if(figures, [&](const RankFigure& one) { return !median_of(ranks, one); });
  Table table('l' + std::string(figures.size(), 'r') + 'l');
  const auto add_row = [&](std::string label, const auto& cell_of, std::string remark) {
    std::vector<std::string> cells{std::move(label)};
    for (const RankFigure& figure : figures) cells.push_back(cell_of(figure));
    cells.push_back(std::move(remark));
    table.add(std::move(cells));
  };
  const auto show = [](std::optional<double> value, const RankFigure& figure) {
    return value ? show_quantity(*value, figure.unit) : "-";
  };

  std::vector<const RankSummary*> shown = odd_ranks(ranks);
  add_row(count_of(ranks.size(), "rank"), [](const RankFigure& one) { return one.name; }, "");
  if (ranks.size() < kMostShown) {
    shown.clear();
    for (const RankSummary& rank : ranks) shown.push_back(&rank);
  } else {
    add_row(
        "  median", [&](const RankFigure& one) { return show(median_of(ranks, one), one); },
        shown.empty() ? "no rank stands out" : "");
  }
  std::vector<int> unshown;
  for (std::size_t i = 0; i < shown.size(); ++i) {
    const RankSummary& rank = *shown[i];
    if (i >= kMostShown) {
      unshown.push_back(rank.rank);
      continue;
    }
    const std::string host =
        summary.hosts.size() > 1 ? " on " + shorten(printable(rank.host), 18) : "";
    add_row(
        format("  rank {}{}", rank.rank, host),
        [&](const RankFigure& one) { return show(rank.*one.value, one); },
        oddities_within(rank, figures.size() > 3 ? 20 : 36));
  }
  std::ranges::sort(unshown);
  if (!unshown.empty())
    table.add_heading(format("  Also odd: {}. --json lists all.", show_ranks(unshown)));
  return table.text();
}

}  // namespace rv
