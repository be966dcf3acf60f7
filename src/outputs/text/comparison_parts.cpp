#include "outputs/text/comparison_parts.hpp"

#include <algorithm>
#include <cmath>

#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

// "32% lower" or "4.1x lower".
std::string show_verdict(const Change& change) {
  if (change.doubt == Change::Doubt::OnlyAfter) return "only after";
  if (change.doubt == Change::Doubt::OnlyBefore) return "only before";
  const std::string_view verdict = name_of(change.verdict);
  if (!change.exceeds_noise()) return std::string(verdict);
  const auto [smaller, larger] = std::minmax(*change.before, *change.after);
  if (larger > 1000 * smaller) return std::string(verdict);
  if (larger >= 2 * smaller) return format("{:.1f}x {}", larger / smaller, verdict);
  return format("{:.0f}% {}", 100 * (larger - smaller) / *change.before, verdict);
}

// "baseline (runs/a)", or the directory alone where the name would add nothing.
std::string name_and_place(const Summary& summary) {
  const std::string attempt =
      summary.attempts.size() > 1 ? format("@{}", summary.attempt.number) : "";
  const std::string& name = summary.labels.name;
  if (name.empty() || name == base_name(summary.directory)) return summary.directory + attempt;
  return format("{} ({}{})", shorten(name, 40), summary.directory, attempt);
}

std::string list_of_repeats(const RunSet& runs) {
  constexpr std::size_t kMostListed = 6;
  const auto name_of_run = [](const auto& run) { return run->summary.labels.name; };
  const std::string name = name_of_run(runs.front());
  const bool has_one_name = std::ranges::count(runs, name, name_of_run) == std::ssize(runs);
  std::vector<std::string> titles;
  for (std::size_t i = 0; i < std::min(runs.size(), kMostListed); ++i) {
    const std::string own = name_of_run(runs[i]);
    titles.push_back(has_one_name || own.empty() ? runs[i]->title() : shorten(own, 40));
  }
  if (runs.size() > kMostListed) titles.emplace_back("...");
  const std::string list = format("{} runs: {}", runs.size(), join(titles, ", "));
  return has_one_name && !name.empty() ? format("{}, {}", shorten(name, 40), list) : list;
}

}  // namespace

std::string show_size(double size, Unit unit) {
  return unit == Unit::Percent ? format("{:.0f} points", size) : show_quantity(size, unit);
}

std::string show_difference(double size, Unit unit) {
  const std::string shown = show_size(std::abs(size), unit);
  return (size < 0 && shown != show_size(0, unit) ? "-" : "+") + shown;
}

std::vector<std::string> verdict_cells(const Change& change, Unit unit) {
  const auto size = change.difference();
  return {size ? show_difference(*size, unit) : "",
          change.noise ? "±" + show_size(*change.noise, unit) : "", show_verdict(change)};
}

std::string run_lines(std::string_view prefix, const RunSet& runs) {
  const Summary& first = runs.front()->summary;
  const std::string heading = runs.size() == 1
                                  ? format("{}{}\n", prefix, printable(name_and_place(first)))
                                  : paragraph(prefix, list_of_repeats(runs));
  const auto command = runs.size() == 1 ? first.command : without_seeds(first.command);
  return heading +
         paragraph(std::string(prefix.size(), ' '), shorten(show_command(command), 2 * kPageWidth));
}

std::string show_label(const LabelChange& change, const std::string& value) {
  if (value.empty()) return "(none)";
  return change.kind == LabelChange::Kind::Setup ? show_setup(change.key, value) : value;
}

void UnknownRows::add(std::string name, const Change& change) {
  // The row itself says if only one side has the figure.
  if (!change.doubt || !change.before || !change.after) return;
  std::vector<std::string>& names = names_[*change.doubt];
  if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
}

std::string UnknownRows::text() const {
  std::string text;
  for (const auto& [doubt, names] : names_) {
    const auto [reason, remedy] = explain(doubt);
    text += paragraph("Unknown: ", format("{}. {} {}", join(names, ", "), reason, remedy));
  }
  return text;
}

std::string noise_line(const Comparison& comparison) {
  const std::size_t before = comparison.before_runs.size();
  const std::size_t after = comparison.after_runs.size();
  if (comparison.has_enough_repeats()) {
    return paragraph("", format("The figures are means. The noise was measured, from the spread "
                                "between repeats ({} against {}).",
                                count_of(before, "run"), after));
  }
  return paragraph("", before + after == 2
                           ? "The noise between runs is assumed. To measure it, give repeats: "
                             "compare A1 A2 A3 vs B1 B2 B3"
                           : "The noise between runs is assumed. To measure it, add a repeat to "
                             "either side.");
}

std::string note_lines(const std::vector<std::string>& notes) {
  std::string lines;
  for (const std::string& note : notes) lines += paragraph("Note: ", note);
  return lines;
}

}  // namespace rv
