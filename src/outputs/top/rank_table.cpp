#include <algorithm>

#include "analysis/pipeline/outliers.hpp"
#include "analysis/stacks/rank_groups.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/text/labels.hpp"
#include "outputs/text/layout.hpp"
#include "outputs/text/summary.hpp"
#include "outputs/top/top.hpp"

namespace rv::top {
namespace {

constexpr std::size_t kMostRanks = 8;

// Puts the latest readings in place of means and peaks. The waiting share stays the whole run's.
std::vector<RankSummary> ranks_now(const LiveRun& run, const TaskGroup& job) {
  std::vector<RankSummary> ranks = run.summary().ranks;
  if (job.is_over()) return ranks;
  const auto latest = [&](Metric metric, const std::optional<SubjectRef>& one) {
    return one ? job.value({metric, {*one}}) : std::nullopt;
  };
  for (RankSummary& rank : ranks) {
    const RankSubjects& of = rank.subjects;
    rank.cpu_cores = job.value({Metric::CpuCores, of.processes});
    rank.peak_memory_bytes = latest(Metric::MemoryBytes, of.trainer);
    rank.gpu_utilization_percent = latest(of.gpu_use, of.gpu_user);
    rank.peak_gpu_memory_bytes = latest(Metric::GpuJobMemoryBytes, of.holder);
  }
  return ranks;
}

Lines figure_lines(const Summary& summary, const std::vector<RankSummary>& ranks,
                   const Screen& screen) {
  constexpr std::size_t kCell = 10;
  constexpr std::size_t kRoomForNames = 36;
  const RankSummary median = median_rank(ranks);
  std::vector<RankFigure> figures = rank_figures();
  std::erase_if(figures, [&](const RankFigure& one) { return !(median.*one.value); });
  while (figures.size() > 1 && kRoomForNames + figures.size() * kCell > screen.columns)
    figures.pop_back();

  std::vector<const RankSummary*> shown = odd_ranks(ranks);
  const std::size_t odd = shown.size();
  shown.resize(std::min(odd, kMostRanks));
  for (const RankSummary& rank : ranks) {
    if (ranks.size() <= kMostRanks && rank.oddities.empty()) shown.push_back(&rank);
  }
  const auto label_of = [&](const RankSummary* rank) {
    return "  " + rank_label(summary, rank->rank, rank->host, 16);
  };
  const std::string heading = count_of(ranks.size(), "rank");
  std::size_t names = std::max<std::size_t>(heading.size(), 8);
  for (const RankSummary* rank : shown) names = std::max(names, display_width(label_of(rank)));

  Lines lines{Line().add_left(heading, names, Style::Faint)};
  for (const RankFigure& one : figures) lines.back().add_right(one.name, kCell, Style::Faint);
  const auto add_row = [&](const std::string& name, const RankSummary& rank) -> Line& {
    Line& line = lines.emplace_back().add_left(name, names);
    for (const RankFigure& one : figures)
      line.add_right(show_or_dash(rank.*one.value, one.unit), kCell);
    return line.add(" ");
  };
  if (ranks.size() > kMostRanks)
    add_row("  median", median).add(odd == 0 ? "no rank stands out" : "", Style::Faint);
  for (const RankSummary* rank : shown)
    add_row(label_of(rank), *rank).add(join(rank->oddities, ", "), Style::Warning);
  if (odd > kMostRanks)
    lines.emplace_back().add(format("  and {} more odd ones", odd - kMostRanks), Style::Faint);
  return lines;
}

std::vector<RankGroup> current_rank_groups(const LiveRun& run) {
  StackTable table;
  StackCopier copier;
  std::vector<RankStack> stacks;
  for (const RankSummary& rank : run.summary().ranks) {
    const LiveRecording& task = run.tasks()[rank.recording];
    if (!is_reporting(run, task)) continue;
    const ThreadStates& threads = task.state().threads();
    for (const auto& [id, state] : threads.states()) {
      const auto* thread = task.fold().total().info_of<ThreadInfo>(id);
      if (thread != nullptr && thread->tid == rank.pid && state.stack != kEmptyStack)
        stacks.push_back({rank.rank, rank.host, copier.copy(threads.table(), state.stack, table)});
    }
  }
  return groups_to_show(table, stacks);
}

void add_rank_groups(Lines& lines, std::vector<RankGroup> places, const Screen& screen) {
  constexpr std::size_t kMostPlaces = 5;
  if (places.empty()) return;
  const std::size_t count = places.size();
  // The commonest and the rarest are kept.
  if (count > kMostPlaces) places.erase(places.begin() + 2, places.end() - (kMostPlaces - 2));
  std::size_t names = 0;
  for (const RankGroup& place : places) names = std::max(names, show_ranks(place.ranks).size());
  names = std::min(names + 2, screen.columns * 2 / 5);
  lines.emplace_back();
  lines.push_back(Line().add_left("Ranks", names, Style::Faint).add("now in", Style::Faint));
  for (const RankGroup& place : places) {
    const Style style = place.is_odd ? Style::Warning : Style::Plain;
    lines.push_back(
        Line().add_left("  " + show_ranks(place.ranks), names, style).add(place.site, style));
    if (!place.call.empty()) lines.back().add(" in " + place.call, Style::Faint);
  }
  if (count > kMostPlaces)
    lines.emplace_back().add(format("  and {} more places", count - kMostPlaces), Style::Faint);
}

}  // namespace

Lines rank_lines(const LiveRun& run, const TaskGroup& job, const Screen& screen) {
  if (run.summary().ranks.size() < 2) return {};
  Lines lines = figure_lines(run.summary(), ranks_now(run, job), screen);
  add_rank_groups(lines, current_rank_groups(run), screen);
  return lines;
}

}  // namespace rv::top
