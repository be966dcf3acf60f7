#include <algorithm>
#include <cmath>
#include <ranges>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/text/labels.hpp"
#include "outputs/text/layout.hpp"
#include "outputs/text/pages.hpp"

namespace rv {
namespace {

constexpr std::size_t kWidestName = 42;

std::string run_lines(std::string_view prefix, const Summary& summary) {
  const std::string attempt =
      summary.attempts.size() > 1 ? format("@{}", summary.attempt.number) : "";
  return format("{:8}{}{}\n", prefix, printable(summary.directory), attempt) +
         paragraph("        ", shorten(show_command(summary.command), 2 * kPageWidth));
}

std::string show_size(double size, Unit unit) {
  return unit == Unit::Percent ? format("{:.0f} points", size) : show_quantity(size, unit);
}

std::string show_difference(double size, Unit unit) {
  const std::string shown = show_size(std::abs(size), unit);
  return (size < 0 && shown != show_size(0, unit) ? "-" : "+") + shown;
}

// "32% lower" or "4.1x lower".
std::string show_verdict(const Change& change) {
  if (!change.before) return "only after";
  if (!change.after) return "only before";
  const auto [smaller, larger] = std::minmax(*change.before, *change.after);
  const std::string_view verdict = name_of(change.verdict);
  if (!change.exceeds_noise() || larger > 1000 * smaller) return std::string(verdict);
  if (larger >= 2 * smaller) return format("{:.1f}x {}", larger / smaller, verdict);
  return format("{:.0f}% {}", 100 * (larger - smaller) / *change.before, verdict);
}

void add_row(Table& table, std::string_view name, const Change& change, Unit unit) {
  std::string difference;
  if (const auto size = change.difference()) difference = show_difference(*size, unit);
  table.add({"  " + shorten(name, kWidestName), show_or_dash(change.before, unit),
             show_or_dash(change.after, unit), difference,
             change.noise ? "±" + show_size(*change.noise, unit) : "", show_verdict(change)});
}

void add_phases(Table& table, std::vector<Comparison::Phase> phases) {
  constexpr std::size_t kMostShown = 10;
  if (phases.empty()) return;
  table.add_heading("Phases, each time");
  if (phases.size() > kMostShown)
    std::ranges::stable_partition(phases,
                                  [](const auto& one) { return one.seconds.exceeds_noise(); });
  for (const auto& phase : phases | std::views::take(kMostShown))
    add_row(table, phase.name, phase.seconds, Unit::Seconds);
  if (phases.size() > kMostShown)
    table.add_heading(format("  and {} more; --json lists them", phases.size() - kMostShown));
}

void add_functions(Table& table, const Comparison& comparison) {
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
        shorten(base_name(function.file), kWidestName - 7 - display_width(name));
    add_row(table, format("{}  {}", name, show_place(file, line)), seconds, Unit::Seconds);
  }
}

std::string rank_changes(const Comparison& comparison) {
  constexpr std::size_t kMostShown = 8;
  if (std::min(comparison.before.ranks.size(), comparison.after.ranks.size()) < 3) return "";
  if (comparison.ranks.empty()) return "No rank changed unlike the rest.\n";
  Table table("llrrrr");
  table.add({"Ranks that changed unlike the rest", "", "before", "after", "change", "most ranks"});
  std::vector<int> ranks;
  for (const RankChange& one : comparison.ranks) {
    const bool is_new = ranks.empty() || ranks.back() != one.rank;
    if (is_new) ranks.push_back(one.rank);
    if (ranks.size() > kMostShown) continue;
    const Unit unit = one.figure->unit;
    const std::string name = rank_label(comparison.after, one.rank, one.host, 20);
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

std::string comparison_as_text(const Comparison& comparison) {
  Table table("lrrrrl");
  table.add({"The job", "before", "after", "change", "noise"});
  for (const auto& [key, label, unit, change] : comparison.figures) {
    if (change.before || change.after) add_row(table, label, change, unit);
  }
  add_phases(table, comparison.phases);
  add_functions(table, comparison);
  std::string notes;
  for (const std::string& note : comparison.notes) notes += paragraph("Note: ", note);
  return join_sections(
      {run_lines("Before:", comparison.before) + run_lines("After:", comparison.after),
       table.text(), rank_changes(comparison), finding_changes(comparison), notes});
}

}  // namespace rv
