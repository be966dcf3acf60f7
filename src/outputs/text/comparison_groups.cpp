#include <algorithm>
#include <cmath>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/text/comparison_parts.hpp"
#include "outputs/text/pages.hpp"

namespace rv {
namespace {

std::string how_runs_were_grouped(std::size_t groups) {
  if (groups == 1) {
    return paragraph("",
                     "These runs have the same command, tags and setup, seeds aside, so they are "
                     "taken as repeats. To set some against others, put vs between them.");
  }
  return paragraph("",
                   "Runs with the same command, tags and setup, seeds aside, are taken as repeats. "
                   "To group them yourself, put vs between the groups.");
}

std::string noise_of_repeats(const RunGroup& group) {
  Table table("lrrrrr");
  table.add({"The job", "mean", "lowest", "highest", "noise"});
  for (const auto& [key, label, unit, spread, noise] : group.figures) {
    const bool has_share = noise && unit != Unit::Percent && unit != Unit::Cores && spread.mean > 0;
    table.add({format("  {}", label), show_quantity(spread.mean, unit),
               show_quantity(spread.min, unit), show_quantity(spread.max, unit),
               noise ? "±" + show_size(*noise, unit) : "",
               has_share ? format("{:.0f}%", 100 * *noise / spread.mean) : ""});
  }
  const std::size_t count = group.runs.size();
  return join_sections(
      {run_lines("", group.runs), table.text(),
       paragraph("", count == 1 ? "One run cannot show the noise between runs."
                                : format("The noise was measured. With {} runs on each side, a "
                                         "smaller change than that would not show.",
                                         count))});
}

std::string group_lines(const GroupComparison& all) {
  std::string text = run_lines("Group 1: ", all.groups.front().runs);
  for (std::size_t i = 0; i < all.comparisons.size(); ++i) {
    const Comparison& one = all.comparisons[i];
    const std::string prefix = format("Group {}: ", i + 2);
    text += run_lines(prefix, one.after_runs);
    std::vector<std::string> changes;
    for (const LabelChange& label : one.labels) {
      if (!label.is_change() || label.kind == LabelChange::Kind::Arguments) continue;
      changes.push_back(format("{} {}, not {}", label.title(),
                               shorten(show_label(label, *label.after), 40),
                               shorten(show_label(label, *label.before), 40)));
    }
    if (!changes.empty()) text += paragraph(std::string(prefix.size(), ' '), join(changes, "; "));
  }
  return text;
}

// Its number, and its name or else what sets it apart from the other side.
std::string title_of_group(std::size_t number, const Comparison& comparison, bool is_before) {
  const RunSet& runs = is_before ? comparison.before_runs : comparison.after_runs;
  std::string title = runs.front()->summary.labels.name;
  for (const LabelChange& label : comparison.labels) {
    const auto& value = is_before ? label.before : label.after;
    if (!title.empty() || !value || value->empty()) continue;
    title = label.kind == LabelChange::Kind::Arguments
                ? *value
                : format("{} {}", label.title(), show_label(label, *value));
  }
  return format("  {}  {}", number, shorten(title.empty() ? runs.front()->title() : title, 36));
}

std::string figures_of_groups(const GroupComparison& all, UnknownRows& unknown) {
  const Comparison& first = all.comparisons.front();
  Table table("lrrrl");
  table.add({"Against group 1", "mean", "change", "noise"});
  for (std::size_t at = 0; at < first.figures.size(); ++at) {
    const Comparison::Figure& figure = first.figures[at];
    std::optional<double> baseline;
    bool is_measured = false;
    for (const Comparison& one : all.comparisons) {
      const Change& change = one.figures[at].change;
      if (change.before) baseline = change.before;
      is_measured |= change.before || change.after;
    }
    if (!is_measured) continue;
    table.add_heading(figure.label);
    table.add({title_of_group(1, first, /*is_before=*/true), show_or_dash(baseline, figure.unit)});
    for (std::size_t i = 0; i < all.comparisons.size(); ++i) {
      const Change& change = all.comparisons[i].figures[at].change;
      std::vector<std::string> cells = verdict_cells(change, figure.unit);
      if (!change.before || !change.after) cells.clear();
      // A run that stopped early would otherwise look like the fastest.
      const bool has_failed = !all.comparisons[i].after_runs.front()->has_ended_well();
      if (has_failed) cells = {"", "", "failed or unfinished"};
      cells.insert(cells.begin(), {title_of_group(i + 2, all.comparisons[i], /*is_before=*/false),
                                   show_or_dash(change.after, figure.unit)});
      table.add(std::move(cells));
      if (!has_failed) unknown.add(std::string(figure.label), change);
    }
  }
  return table.text();
}

std::string noise_of_groups(const GroupComparison& all) {
  std::vector<std::string> assumed;
  for (std::size_t i = 0; i < all.comparisons.size(); ++i) {
    if (!all.comparisons[i].has_enough_repeats()) assumed.push_back(std::to_string(i + 2));
  }
  std::string text = "The noise was measured, from the spread between repeats.";
  if (assumed.size() == all.comparisons.size()) {
    text = "The noise between runs is assumed. To measure it, give three repeats of group 1.";
  } else if (!assumed.empty()) {
    text += format(" For group{} {}, with too few repeats, it is assumed.",
                   assumed.size() > 1 ? "s" : "", join(assumed, ", "));
  }
  return paragraph("", text) +
         "To see phases, functions and findings, compare two of the groups.\n";
}

}  // namespace

std::string comparison_as_text(const GroupComparison& all, bool were_groups_given) {
  const std::string how = were_groups_given ? "" : how_runs_were_grouped(all.groups.size());
  if (all.groups.size() == 1)
    return join_sections({how, noise_of_repeats(all.groups.front()), note_lines(all.notes)});
  if (all.groups.size() == 2)
    return join_sections({how, sides_as_text(all.comparisons.front(), all.notes)});
  UnknownRows unknown;
  const std::string figures = figures_of_groups(all, unknown);
  return join_sections({how, group_lines(all), figures, noise_of_groups(all) + unknown.text(),
                        note_lines(all.notes)});
}

}  // namespace rv
