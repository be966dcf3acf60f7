#include "outputs/text/runs.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <map>

#include "analysis/runs/differing_arguments.hpp"
#include "analysis/runs/selection.hpp"
#include "analysis/runs/setup_names.hpp"
#include "model/format.hpp"
#include "model/printable.hpp"
#include "model/quantities.hpp"
#include "model/text.hpp"
#include "outputs/text/labels.hpp"
#include "outputs/text/layout.hpp"

namespace rv {
namespace {

constexpr std::size_t kWidestCell = 60;

struct RunColumn {
  std::string heading;
  char alignment = 'l';
  std::vector<std::string> cells;
};

std::string show_start(const RunListing& run) {
  if (!run.started_wall) return "";
  const std::time_t seconds = *run.started_wall / kSecond;
  std::tm local{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%b %d %H:%M", localtime_r(&seconds, &local));
  return text.data();
}

std::string show_outcome_of(const RunListing& run) {
  if (run.state == RunListing::State::NotARun) return "not a run";
  const bool is_partly_damaged = !run.problem.empty() && run.state != RunListing::State::Damaged;
  return format("{}{}{}", outcome_of(run),
                run.attempts > 1 ? format(", {} attempts", run.attempts) : "",
                is_partly_damaged ? ", damaged" : "");
}

std::string show_worst_finding(const RunListing& run) {
  if (run.findings.empty()) return "";
  const std::string& id = run.findings.front().id;
  return run.findings.size() == 1 ? id : format("{} +{}", id, run.findings.size() - 1);
}

// A long value loses its start, so that it hides neither its own end nor the other arguments.
std::string show_arguments(std::vector<std::string> words) {
  constexpr std::size_t kLongestWord = 32;
  for (std::string& word : words) {
    if (word.size() <= kLongestWord || word.starts_with('-')) continue;
    const std::size_t slash = word.find('/', word.size() - kLongestWord);
    word = slash == std::string::npos ? shorten(word, kLongestWord) : "..." + word.substr(slash);
  }
  return shorten(show_command(words), kPageWidth);
}

// Where no arguments differ, it shows the command that the runs share. For a run that cannot be
// read, it says why.
RunColumn arguments_column(const std::vector<RunListing>& runs) {
  std::vector<std::vector<std::string>> commands;
  for (const RunListing& run : runs) {
    if (!run.command.empty()) commands.push_back(run.command);
  }
  const auto differences = differing_arguments(commands);
  const bool differ = !std::ranges::all_of(differences, &std::vector<std::string>::empty);
  RunColumn column{differ ? "Arguments" : "Command"};
  auto next = differences.begin();
  for (const RunListing& run : runs) {
    if (run.command.empty()) {
      column.cells.push_back(run.state == RunListing::State::NotARun ? "" : run.problem);
    } else {
      column.cells.push_back(differ ? show_arguments(*next++)
                                    : shorten(short_command(run.command), kWidestCell));
    }
  }
  return column;
}

// Returns a run's tags without those that every run has. One run alone keeps them all.
std::vector<std::string> differing_tags(const std::vector<RunListing>& runs) {
  std::map<Variables::value_type, std::ptrdiff_t> runs_with;
  for (const RunListing& run : runs) {
    for (const auto& tag : run.labels.tags) ++runs_with[tag];
  }
  const auto readable = std::ranges::count_if(
      runs, [](const RunListing& run) { return run.started_wall.has_value(); });
  std::vector<std::string> cells;
  for (const RunListing& run : runs) {
    Variables tags = run.labels.tags;
    std::erase_if(tags,
                  [&](const auto& tag) { return readable > 1 && runs_with[tag] == readable; });
    cells.push_back(shorten(show_tags(tags), kWidestCell));
  }
  return cells;
}

std::vector<RunColumn> columns_of(const std::vector<RunListing>& runs) {
  const auto each = [&](const auto& show) {
    std::vector<std::string> cells(runs.size());
    std::ranges::transform(runs, cells.begin(), show);
    return cells;
  };
  const auto figure = [&](std::optional<std::int64_t> RunListing::* member, double scale,
                          Unit unit) {
    return each([&](const RunListing& run) {
      const std::optional<std::int64_t>& value = run.*member;
      return value ? show_quantity(*value / scale, unit) : "";
    });
  };
  std::map<std::string_view, int> runs_named;
  for (const RunListing& run : runs) {
    ++runs_named[run.labels.name];
    if (base_name(run.directory) != run.labels.name) ++runs_named[base_name(run.directory)];
  }
  // The folder is shown wherever the name, as printed, would not find this run.
  const auto folder_if_needed = [&](const RunListing& run) {
    const std::string& name = run.labels.name;
    const bool is_needed =
        !name.empty() && (runs_named[name] > 1 || shorten(name, kWidestCell) != name);
    return std::string(is_needed ? base_name(run.directory) : "");
  };
  const auto name_or_folder = [](const RunListing& run) {
    return run.labels.name.empty() ? std::string(base_name(run.directory))
                                   : shorten(run.labels.name, kWidestCell);
  };
  return {{"Run", 'l', each(name_or_folder)},
          {"Started", 'l', each(show_start)},
          {"State", 'l', each(show_outcome_of)},
          {"Duration", 'r', figure(&RunListing::duration, kSecond, Unit::Seconds)},
          {"Memory", 'r', figure(&RunListing::peak_memory_bytes, 1, Unit::Bytes)},
          {"GPU", 'r', figure(&RunListing::gpu_use, 100, Unit::Percent)},
          {"Step", 'r', figure(&RunListing::step_time, kSecond, Unit::Seconds)},
          {"Finding", 'l', each(show_worst_finding)},
          {"Tags", 'l', differing_tags(runs)},
          arguments_column(runs),
          {"Folder", 'l', each(folder_if_needed)}};
}

std::string table_of(const std::vector<RunColumn>& columns, const std::vector<RunListing>& runs) {
  std::string alignments;
  std::vector<std::vector<std::string>> rows(runs.size() + 1);
  for (const RunColumn& column : columns) {
    alignments += column.alignment;
    rows[0].push_back(column.heading);
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const bool is_missing =
          column.cells[i].empty() && runs[i].started_wall && column.alignment == 'r';
      rows[i + 1].push_back(is_missing ? "-" : column.cells[i]);
    }
  }
  Table table(alignments);
  for (auto& row : rows) table.add(std::move(row));
  return table.text(std::string::npos);
}

}  // namespace

std::string runs_as_text(const std::vector<RunListing>& runs) {
  std::vector<RunColumn> columns = columns_of(runs);
  std::erase_if(columns, [](const RunColumn& one) {
    return std::ranges::all_of(one.cells, &std::string::empty);
  });
  std::string text = table_of(columns, runs);
  const auto lines = split(text, '\n');
  const std::size_t width = display_width(std::ranges::max(lines, {}, display_width));
  winsize terminal{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) != 0 || terminal.ws_col == 0 ||
      width <= terminal.ws_col)
    return text;
  // The order of the lines says much the same.
  std::erase_if(columns, [](const RunColumn& one) { return one.heading == "Started"; });
  return table_of(columns, runs);
}

std::string show_tags(const Variables& tags) {
  std::vector<std::string> words;
  for (const auto& [key, value] : tags) words.push_back(format("{}={}", key, value));
  return show_command(words);
}

std::string show_setup(const Variables& setup) {
  std::vector<std::string> parts;
  for (const auto& [key, title] : kSetupNames) {
    if (setup.contains(key))
      parts.push_back(format("{} {}", title, show_setup(key, setup.at(key))));
  }
  return join(parts, ", ");
}

}  // namespace rv
