#include "outputs/top/rank_table.hpp"

#include <algorithm>

#include "analysis/rank_subjects.hpp"
#include "analysis/whereabouts.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/text_layout.hpp"

namespace rv::top {
namespace {

constexpr std::size_t kMostRanks = 8;

// With the latest readings in place of means and peaks. Waiting stays that of the whole run.
std::vector<RankSummary> ranks_now(const LiveRun& run, const TaskGroup& job) {
  std::vector<RankSummary> ranks = run.summary().ranks;
  if (job.is_over()) return ranks;
  const std::vector<RankSubjects> subjects = find_rank_subjects(run.summary());
  const auto latest = [&](Metric metric, const std::optional<Sighting>& one) {
    return one ? job.value({metric, {*one}}) : std::nullopt;
  };
  for (std::size_t row = 0; row < ranks.size(); ++row) {
    const RankSubjects& of = subjects[row];
    ranks[row].cpu_cores = job.value({Metric::CpuCores, of.processes});
    ranks[row].peak_memory_bytes = latest(Metric::MemoryBytes, of.trainer);
    ranks[row].gpu_utilization_percent = latest(of.gpu_use, of.gpu_user);
    ranks[row].peak_gpu_memory_bytes = latest(Metric::GpuJobMemoryBytes, of.holder);
  }
  return ranks;
}

class RankTable {
 public:
  RankTable(const LiveRun& run, const TaskGroup& job, const Look& look)
      : ranks_(ranks_now(run, job)), figures_(rank_figures()), has_hosts_(job.hosts().size() > 1) {
    constexpr std::size_t kRoomForNames = 36;
    std::erase_if(figures_, [&](const RankFigure& one) { return !median_of(ranks_, one); });
    while (figures_.size() > 1 && kRoomForNames + figures_.size() * kCell > look.columns)
      figures_.pop_back();
  }

  Lines lines() const {
    std::vector<const RankSummary*> shown = odd_ranks(ranks_);
    const std::size_t odd = shown.size();
    shown.resize(std::min(odd, kMostRanks));
    for (const RankSummary& rank : ranks_) {
      if (ranks_.size() <= kMostRanks && rank.oddities.empty()) shown.push_back(&rank);
    }
    const std::string heading = count_of(ranks_.size(), "rank");
    std::size_t names = std::max<std::size_t>(heading.size(), 8);
    for (const RankSummary* rank : shown) names = std::max(names, display_width(name_of(*rank)));

    Lines lines{Line().add_left(heading, names, Style::Faint)};
    for (const RankFigure& one : figures_) lines.back().add_right(one.name, kCell, Style::Faint);
    const auto add_row = [&](const std::string& name, const auto& value_of) -> Line& {
      Line& line = lines.emplace_back().add_left(name, names);
      for (const RankFigure& one : figures_) {
        const std::optional<double> value = value_of(one);
        line.add_right(value ? show_quantity(*value, one.unit) : "-", kCell);
      }
      return line.add(" ");
    };
    if (ranks_.size() > kMostRanks) {
      add_row("  median", [&](const RankFigure& one) {
        return median_of(ranks_, one);
      }).add(odd == 0 ? "no rank stands out" : "", Style::Faint);
    }
    for (const RankSummary* rank : shown) {
      add_row(name_of(*rank), [&](const RankFigure& one) {
        return rank->*one.value;
      }).add(join(rank->oddities, ", "), Style::Warning);
    }
    if (odd > kMostRanks)
      lines.emplace_back().add(format("  and {} more odd ones", odd - kMostRanks), Style::Faint);
    return lines;
  }

 private:
  static constexpr std::size_t kCell = 10;

  std::string name_of(const RankSummary& rank) const {
    return format("  rank {}{}", rank.rank,
                  has_hosts_ ? " on " + shorten(printable(rank.host), 16) : "");
  }

  std::vector<RankSummary> ranks_;
  std::vector<RankFigure> figures_;
  bool has_hosts_;
};

std::vector<Whereabouts> whereabouts_now(const LiveRun& run) {
  StackTable table;
  StackCopier copier;
  std::vector<RankStack> stacks;
  for (const RankSummary& rank : run.summary().ranks) {
    const LiveRecording& task = run.tasks()[rank.recording];
    if (!is_present(run, task)) continue;
    const ThreadStates& threads = task.present().threads();
    for (const auto& [id, state] : threads.states()) {
      const SubjectRollup* found = task.fold().total().find(id);
      const auto* thread = found == nullptr ? nullptr : found->subject.as<ThreadInfo>();
      if (thread != nullptr && thread->tid == rank.pid && state.stack != kEmptyStack)
        stacks.push_back({rank.rank, rank.host, copier.copy(threads.table(), state.stack, table)});
    }
  }
  return group_ranks(table, stacks);
}

void add_whereabouts(Lines& lines, std::vector<Whereabouts> places, const Look& look) {
  constexpr std::size_t kMostPlaces = 5;
  if (places.empty()) return;
  const std::size_t count = places.size();
  // The commonest, and the rarest.
  if (count > kMostPlaces) places.erase(places.begin() + 2, places.end() - (kMostPlaces - 2));
  std::size_t names = 0;
  for (const Whereabouts& place : places) names = std::max(names, show_ranks(place.ranks).size());
  names = std::min(names + 2, look.columns * 2 / 5);
  lines.emplace_back();
  lines.push_back(Line().add_left("Ranks", names, Style::Faint).add("now in", Style::Faint));
  for (const Whereabouts& place : places) {
    const Style style = place.is_odd ? Style::Warning : Style::Plain;
    lines.push_back(
        Line().add_left("  " + show_ranks(place.ranks), names, style).add(place.site, style));
    if (!place.call.empty()) lines.back().add(" in " + place.call, Style::Faint);
  }
  if (count > kMostPlaces)
    lines.emplace_back().add(format("  and {} more places", count - kMostPlaces), Style::Faint);
}

}  // namespace

Lines rank_lines(const LiveRun& run, const TaskGroup& job, const Look& look) {
  if (run.summary().ranks.size() < 2) return {};
  Lines lines = RankTable(run, job, look).lines();
  add_whereabouts(lines, whereabouts_now(run), look);
  return lines;
}

}  // namespace rv::top
