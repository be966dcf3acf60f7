#include "analysis/compare/repeats.hpp"

#include <algorithm>
#include <set>

#include "model/format.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

Variables tags_of_the_job(Variables tags) {
  std::erase_if(tags, [](const auto& tag) { return numbers_repeats(tag.first); });
  return tags;
}

// A key that one run lacks was not recorded. A tracker gives each run an id of its own.
bool have_one_setup(const Variables& one, const Variables& other) {
  return std::ranges::all_of(one, [&](const auto& entry) {
    const auto& [key, value] = entry;
    return key == setup_key::kWandbRun || key == setup_key::kMlflowRun || !other.contains(key) ||
           other.at(key) == value;
  });
}

using NamePart = std::string_view (*)(std::string_view name);

// Which part of a name tells groups apart: all of it if some runs share one, or else the part
// before a number, as in old-1 and old-2. Names that are all unlike say nothing.
NamePart telling_part_of_names(const RunSet& runs) {
  const NamePart whole = [](std::string_view name) { return name; };
  const NamePart unnumbered = [](std::string_view name) {
    return name.substr(0, name.find_last_not_of("0123456789-_ ") + 1);
  };
  for (const NamePart part : {whole, unnumbered}) {
    std::set<std::string_view> seen;
    for (const auto& run : runs) {
      const std::string_view name = part(run->summary.labels.name);
      if (!name.empty() && !seen.insert(name).second) return part;
    }
  }
  return [](std::string_view /*name*/) { return std::string_view(); };
}

bool are_repeats(const Summary& one, const Summary& other, NamePart part) {
  return part(one.labels.name) == part(other.labels.name) &&
         without_seeds(one.command) == without_seeds(other.command) &&
         tags_of_the_job(one.labels.tags) == tags_of_the_job(other.labels.tags) &&
         have_one_setup(one.labels.setup, other.labels.setup);
}

}  // namespace

bool MeasuredRun::has_ended_well() const {
  return summary.attempt.status == RunStatus::Finished && !summary.attempt.exit.has_failed();
}

std::string MeasuredRun::title() const {
  const std::string_view folder = base_name(summary.directory);
  return summary.attempts.size() > 1 ? format("{}@{}", folder, summary.attempt.number)
                                     : std::string(folder);
}

RunSet measure(const std::vector<Run>& runs) {
  RunSet all;
  for (const Run& run : runs) {
    auto one = std::make_shared<MeasuredRun>();
    one->summary = summarize(run);
    one->estimates = estimate(run, one->summary);
    one->window_notice = run.window_notice;
    all.push_back(std::move(one));
  }
  return all;
}

std::vector<RunSet> find_repeats(const RunSet& runs) {
  const NamePart part = telling_part_of_names(runs);
  std::vector<RunSet> groups;
  for (const auto& run : runs) {
    const auto group = std::ranges::find_if(groups, [&](const RunSet& others) {
      return std::ranges::all_of(others, [&](const auto& other) {
        return are_repeats(run->summary, other->summary, part);
      });
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(run);
  }
  return groups;
}

RunSet take_out_failed(RunSet& runs) {
  RunSet well;
  RunSet failed;
  for (const auto& run : runs) (run->has_ended_well() ? well : failed).push_back(run);
  if (well.empty()) return {};
  runs = std::move(well);
  return failed;
}

bool numbers_repeats(std::string_view name) {
  const std::string last_word = to_lower(name.substr(name.find_last_of("-_.") + 1));
  return last_word == "seed" || to_lower(name) == "repeat";
}

std::vector<std::string> without_seeds(const std::vector<std::string>& command) {
  std::vector<std::string> kept;
  for (std::size_t i = 0; i < command.size(); ++i) {
    const std::string_view word = command[i];
    const std::size_t equals = word.find('=');
    const bool names_seed = numbers_repeats(word.substr(0, equals));
    if (names_seed && equals != std::string_view::npos) continue;
    if (names_seed && word.starts_with('-') && i + 1 < command.size() &&
        parse_integer<std::int64_t>(command[i + 1])) {
      ++i;
    } else {
      kept.emplace_back(word);
    }
  }
  return kept;
}

}  // namespace rv
