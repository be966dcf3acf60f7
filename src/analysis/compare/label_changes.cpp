#include "analysis/compare/label_changes.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "analysis/runs/differing_arguments.hpp"
#include "model/format.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

using LabelKey = std::pair<LabelChange::Kind, std::string>;
using LabelValues = std::map<LabelKey, std::set<std::string>>;

LabelValues values_in(const RunSet& runs) {
  using enum LabelChange::Kind;
  LabelValues values;
  for (const auto& run : runs) {
    for (const auto& [key, value] : run->summary.labels.tags) values[{Tag, key}].insert(value);
    for (const auto& [key, value] : run->summary.labels.setup) values[{Setup, key}].insert(value);
  }
  return values;
}

bool has_one_command(const RunSet& runs) {
  return std::ranges::all_of(runs, [&](const auto& run) {
    return without_seeds(run->summary.command) == without_seeds(runs.front()->summary.command);
  });
}

void add_arguments(const RunSet& before, const RunSet& after, std::vector<LabelChange>& changes) {
  std::vector commands{before.front()->summary.command, after.front()->summary.command};
  if (before.size() + after.size() > 2) {
    for (auto& command : commands) command = without_seeds(command);
  }
  if (commands[0] == commands[1]) return;
  auto words = differing_arguments(commands);
  // The same words may be in another order.
  if (words[0] == words[1]) words = commands;
  changes.push_back({LabelChange::Kind::Arguments, "", join(words[0], " "), join(words[1], " ")});
}

}  // namespace

std::string LabelChange::title() const {
  if (kind == Kind::Arguments) return "arguments";
  return kind == Kind::Tag ? format("tag {}", key) : setup_title(key);
}

std::string_view name_of(LabelChange::Kind kind) {
  constexpr std::array kNames{"arguments", "tag", "setup"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::vector<LabelChange> find_label_changes(const RunSet& before, const RunSet& after) {
  std::vector<LabelChange> changes;
  add_arguments(before, after, changes);
  LabelValues first = values_in(before);
  LabelValues second = values_in(after);
  for (const auto& [label, values] : second) first[label];
  const auto only_one = [](const std::set<std::string>& values) {
    return values.empty() ? std::nullopt : std::optional(*values.begin());
  };
  for (const auto& [label, was] : first) {
    const std::set<std::string>& is = second[label];
    if (was != is && was.size() < 2 && is.size() < 2)
      changes.push_back({label.first, label.second, only_one(was), only_one(is)});
  }
  return changes;
}

std::vector<std::string> varying_labels(const RunSet& runs) {
  std::vector<std::string> titles;
  if (!has_one_command(runs)) titles.push_back(LabelChange().title());
  for (const auto& [label, values] : values_in(runs)) {
    const auto& [kind, key] = label;
    const bool is_expected =
        numbers_repeats(key) || key == setup_key::kWandbRun || key == setup_key::kMlflowRun;
    if (values.size() > 1 && !is_expected) titles.push_back(LabelChange{kind, key}.title());
  }
  return titles;
}

}  // namespace rv
