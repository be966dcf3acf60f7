#include <algorithm>
#include <ranges>

#include "analysis/pipeline/outliers.hpp"
#include "model/format.hpp"
#include "model/pointers.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/text/labels.hpp"
#include "outputs/text/layout.hpp"
#include "outputs/text/summary.hpp"

namespace rv {
namespace {

std::string oddities_within(const RankSummary& rank, std::size_t width) {
  std::vector<std::string> oddities = rank.oddities;
  while (oddities.size() > 1 && join(oddities, ", ").size() > width) oddities.pop_back();
  return join(oddities, ", ");
}

}  // namespace

RankSummary median_rank(const std::vector<RankSummary>& ranks) {
  RankSummary median;
  for (const RankFigure& figure : rank_figures()) median.*figure.value = median_of(ranks, figure);
  return median;
}

std::string ranks_as_text(const Summary& summary) {
  constexpr std::size_t kMostShown = 5;
  const RankSummary median = median_rank(summary.ranks);
  std::vector<RankFigure> figures = rank_figures();
  std::erase_if(figures, [&](const RankFigure& one) { return !(median.*one.value); });
  Table table('l' + std::string(figures.size(), 'r') + 'l');
  std::vector<std::string> heading{count_of(summary.ranks.size(), "rank")};
  for (const RankFigure& one : figures) heading.emplace_back(one.name);
  table.add(std::move(heading));
  const auto add_row = [&](const std::string& label, const RankSummary& rank, std::string remark) {
    std::vector<std::string> cells{"  " + label};
    for (const RankFigure& one : figures) cells.push_back(show_or_dash(rank.*one.value, one.unit));
    cells.push_back(std::move(remark));
    table.add(std::move(cells));
  };

  const bool are_few = summary.ranks.size() < kMostShown;
  const auto listed = are_few ? pointers_to(summary.ranks) : odd_ranks(summary.ranks);
  if (!are_few) add_row("median", median, listed.empty() ? "no rank stands out" : "");
  for (const RankSummary* rank : listed | std::views::take(kMostShown)) {
    add_row(rank_label(summary, rank->rank, rank->host, 18), *rank,
            oddities_within(*rank, figures.size() > 3 ? 20 : 36));
  }
  std::vector<int> unshown;
  for (const RankSummary* rank : listed | std::views::drop(kMostShown))
    unshown.push_back(rank->rank);
  std::ranges::sort(unshown);
  if (!unshown.empty())
    table.add_heading(format("  Also odd: {}. --json lists all.", show_ranks(unshown)));
  return table.text();
}

}  // namespace rv
