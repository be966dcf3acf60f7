#include <algorithm>
#include <ranges>

#include "analysis/stacks/python_paths.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/text/comparison_parts.hpp"
#include "outputs/text/labels.hpp"
#include "outputs/text/layout.hpp"
#include "outputs/text/pages.hpp"
#include "outputs/text/time_budget.hpp"

namespace rv {
namespace {

constexpr std::size_t kWidestName = 42;

// The table of changes, and why some verdicts in it are unknown.
struct ChangeTable : Table {
  UnknownRows unknown;
  std::vector<std::string> assumed;  // The rows whose noise is.

  // `title` is what the row is called outside the table, if its name will not do.
  void add_change(std::string_view name, const Change& change, Unit unit, std::string title = "") {
    std::vector<std::string> cells = verdict_cells(change, unit);
    cells.insert(cells.begin(),
                 {"  " + shorten(name, kWidestName), show_or_dash(change.before, unit),
                  show_or_dash(change.after, unit)});
    add(std::move(cells));
    if (title.empty()) title = shorten(name, kWidestName);
    if (change.noise && !change.is_noise_measured) assumed.push_back(title);
    unknown.add(std::move(title), change);
  }
};

std::string label_changes(const Comparison& comparison) {
  constexpr std::size_t kWidestValue = 36;
  Table table("lll");
  std::vector<std::string> only_before;
  std::vector<std::string> only_after;
  for (const LabelChange& one : comparison.labels) {
    const auto shown = [&](const std::string& value) {
      return shorten(show_label(one, value), kWidestValue);
    };
    const std::string title = shorten(one.title(), 22);
    if (!one.is_change()) {
      (one.before ? only_before : only_after)
          .push_back(format("{} ({})", title, shown(one.before ? *one.before : *one.after)));
      continue;
    }
    if (table.empty()) table.add({"What differs", "before", "after"});
    table.add({"  " + title, shown(*one.before), shown(*one.after)});
  }
  std::string text = table.text();
  if (!only_after.empty()) text += paragraph("Not recorded before: ", join(only_after, ", "));
  if (!only_before.empty()) text += paragraph("Not recorded after: ", join(only_before, ", "));
  return text;
}

void add_activities(ChangeTable& table, const Comparison& comparison) {
  constexpr double kSmallestShown = 0.01;
  const TimeBudget& before = comparison.before().time_budget;
  const TimeBudget& after = comparison.after().time_budget;
  if (comparison.activities.empty() || !(is_worth_showing(before) || is_worth_showing(after)))
    return;
  const bool has_steps = comparison.activities.front().is_per_step;
  table.add_heading(
      format("Time budget{}{}", has_steps ? ", per step" : "",
             std::max(before.trainers, after.trainers) > 1 ? ", mean of the ranks" : ""));
  for (const auto& [use, is_per_step, seconds] : comparison.activities) {
    if (std::max(before.share_of(use), after.share_of(use)) < kSmallestShown) continue;
    table.add_change(format("{}{}", name_of(use), has_steps && !is_per_step ? ", in all" : ""),
                     seconds, Unit::Seconds, std::string(name_of(use)));
  }
}

void add_phases(ChangeTable& table, std::vector<Comparison::Phase> phases) {
  constexpr std::size_t kMostShown = 10;
  if (phases.empty()) return;
  table.add_heading("Phases, each time");
  if (phases.size() > kMostShown)
    std::ranges::stable_partition(phases, [](const auto& one) {
      return one.seconds.exceeds_noise() || one.count.exceeds_noise() ||
             one.total_seconds.exceeds_noise();
    });
  for (const auto& [name, seconds, count, total] : phases | std::views::take(kMostShown)) {
    table.add_change(name, seconds, Unit::Seconds);
    // While the count holds, the total says what the mean said.
    if (!count.exceeds_noise() && (!total.exceeds_noise() || seconds.exceeds_noise())) continue;
    table.add_change("  count", count, Unit::Count, shorten(name, kWidestName) + "'s count");
    table.add_change("  in all", total, Unit::Seconds, shorten(name, kWidestName) + " in all");
  }
  if (phases.size() > kMostShown)
    table.add_heading(format("  and {} more; --json lists them", phases.size() - kMostShown));
}

void add_functions(ChangeTable& table, const Comparison& comparison) {
  constexpr std::size_t kFewestShown = 3;
  constexpr std::size_t kMostShown = 8;
  if (comparison.functions.empty()) return;
  table.add_heading(format("Functions that gained or lost most{}",
                           comparison.functions_are_per_step ? ", per step" : ""));
  for (std::size_t i = 0; i < std::min(comparison.functions.size(), kMostShown); ++i) {
    const auto& [function, line, seconds] = comparison.functions[i];
    if (i >= kFewestShown && !seconds.exceeds_noise()) break;
    const std::string name = shorten(function.name, 24);
    const std::string file =
        shorten(shown_file(function.file), kWidestName - 7 - display_width(name));
    const bool is_sole_line = line.before >= kShareOfASoleLine * *seconds.before &&
                              line.after >= kShareOfASoleLine * *seconds.after;
    table.add_change(format("{}  {}", name, show_place(file, is_sole_line ? line.line : 0)),
                     seconds, Unit::Seconds, name);
    if (is_sole_line || !seconds.exceeds_noise() || line.line == 0) continue;
    table.add({format("    line {}{}", line.line, line.is_gone ? " of the first run" : ""),
               show_seconds(line.before), show_seconds(line.after),
               show_difference(line.after - line.before, Unit::Seconds)});
  }
}

std::string rank_changes(const Comparison& comparison) {
  constexpr std::size_t kMostShown = 8;
  if (std::min(comparison.before().ranks.size(), comparison.after().ranks.size()) < 3) return "";
  if (comparison.ranks.empty()) return "No rank changed unlike the rest.\n";
  Table table("llrrrr");
  table.add({"Ranks that changed unlike the rest", "", "before", "after", "change", "most ranks"});
  std::vector<int> ranks;
  for (const RankChange& one : comparison.ranks) {
    const bool is_new = ranks.empty() || ranks.back() != one.rank;
    if (is_new) ranks.push_back(one.rank);
    if (ranks.size() > kMostShown) continue;
    const Unit unit = one.figure->unit;
    const std::string name = rank_label(comparison.after(), one.rank, one.host, 20);
    table.add({is_new ? "  " + name : "", one.figure->name, show_quantity(one.before, unit),
               show_quantity(one.after, unit), show_difference(one.after - one.before, unit),
               show_difference(one.usual_change, unit)});
  }
  if (ranks.size() > kMostShown) {
    ranks.erase(ranks.begin(), ranks.begin() + kMostShown);
    std::ranges::sort(ranks);
    table.add_heading(format("  Also {}. --json lists all.", show_ranks(ranks)));
  }
  return table.text();
}

std::string finding_changes(const Comparison& comparison) {
  std::string text;
  std::vector<std::string> unchanged;
  for (const auto& pair : comparison.findings) {
    const Finding& finding = pair.latest();
    std::string change = pair.after ? "New" : "Gone";
    if (pair.before && pair.after) {
      if (pair.before->severity == finding.severity) {
        unchanged.push_back(finding.id);
        continue;
      }
      change = finding.severity > pair.before->severity ? "Worse" : "Milder";
    }
    text += format("{}: {} ({})\n", change, finding.id, name_of(finding.severity)) +
            paragraph("  ", finding.message);
  }
  return unchanged.empty() ? text : text + paragraph("Findings in both: ", join(unchanged, ", "));
}

}  // namespace

std::string sides_as_text(const Comparison& comparison, const std::vector<std::string>& notes) {
  ChangeTable table{Table("lrrrrl")};
  table.add({"The job", "before", "after", "change", "noise"});
  for (const auto& [key, label, unit, change] : comparison.figures) {
    if (change.before || change.after) table.add_change(label, change, unit);
  }
  add_activities(table, comparison);
  add_phases(table, comparison.phases);
  add_functions(table, comparison);
  std::string noise = noise_line(comparison);
  if (comparison.has_enough_repeats() && !table.assumed.empty()) {
    noise += paragraph(
        "", format("It is assumed for what too few of them have: {}.", join(table.assumed, ", ")));
  }
  return join_sections(
      {run_lines("Before: ", comparison.before_runs) + run_lines("After:  ", comparison.after_runs),
       label_changes(comparison), table.text(), noise + table.unknown.text(),
       rank_changes(comparison), finding_changes(comparison), note_lines(notes)});
}

std::string comparison_as_text(const Comparison& comparison) {
  return sides_as_text(comparison, comparison.notes);
}

}  // namespace rv
