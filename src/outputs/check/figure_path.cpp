#include "outputs/check/figure_path.hpp"

#include <algorithm>
#include <span>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "outputs/check/nearest_path.hpp"
#include "outputs/json_summary.hpp"
#include "outputs/json_values.hpp"

namespace rv {
namespace {

using json::Json;
using Keys = std::span<const std::string>;

// Takes both phases.forward.count and jq's .phases["data.load"].count.
std::vector<std::string> split_keys(std::string_view text) {
  std::vector<std::string> keys;
  while (!text.empty()) {
    if (text.starts_with('[')) {
      text.remove_prefix(1);
      std::string_view key = take_until(text, ']');
      if (key.size() >= 2 && key.front() == key.back() && (key[0] == '"' || key[0] == '\''))
        key = key.substr(1, key.size() - 2);
      keys.emplace_back(key.empty() ? "all" : key);
    } else {
      const std::string_view key = text.substr(0, text.find_first_of(".["));
      if (!key.empty()) keys.emplace_back(key);
      text.remove_prefix(std::max<std::size_t>(key.size(), 1));
    }
  }
  return keys;
}

// The summary of a run that has one of everything, with null only in the place of numbers.
Json summary_of_everything() {
  Figures figures;
  for (const MetricInfo& info : catalogue()) figures.gauges[info.metric] = {};
  Summary summary;
  summary.attempt.started_wall = summary.last_sample_wall = 0;
  summary.attempts = {summary.attempt};
  summary.command = {""};
  summary.figures = figures;
  summary.hosts = {{.figures = figures}};
  summary.gpus = {{.figures = figures, .processes = {{.figures = figures}}}};
  summary.processes = {{.info = {.command = {""}}, .role = Role::Trainer}};
  summary.steps.seconds.emplace();
  summary.phases = {{.figures = figures}};
  summary.stacks.roles = {{.role = Role::Trainer, .functions = {{.calls = {{.name = "call"}}}}}};
  summary.findings.resize(1);
  summary.events.resize(1);
  summary.recorder.notices = {""};
  return Json::parse(summary_as_json(summary));
}

bool can_be_number(const Json& node, Keys keys) {
  if (keys.empty()) return node.is_number() || node.is_null();
  // Its keys differ from run to run, as a finding's evidence does.
  if (node.is_structured() && node.empty()) return true;
  if (node.is_array()) return can_be_number(node.front(), keys.subspan(1));
  return node.contains(keys.front()) && can_be_number(node[keys.front()], keys.subspan(1));
}

// Each list's item is named as in `given`, where that has the list.
void list_numbers(const Json& node, const std::string& path, const std::string& key, Keys given,
                  std::vector<std::string>& paths) {
  if (node.is_number() || node.is_null()) paths.push_back(path.substr(1));
  if (node.is_array() && !node.empty()) {
    const auto list = std::ranges::find(given, key);
    const bool is_named = given.end() - list > 2 && !node.front().contains(list[1]);
    list_numbers(node.front(), format("{}.{}", path, is_named ? list[1] : "all"), "", given, paths);
  }
  if (!node.is_object()) return;
  for (const auto& [name, value] : node.items())
    list_numbers(value, format("{}.{}", path, name), name, given, paths);
}

// Empty for an item that has only its position.
std::string name_of_item(const Json& item) {
  if (item.contains("uuid")) {
    GpuInfo gpu{.index = item["index"]};
    if (item["mig_index"].is_number()) gpu.mig_index = item["mig_index"].get<int>();
    return label_of(gpu);
  }
  for (const char* key : {"name", "id", "function"}) {
    if (item.contains(key) && item[key].is_string()) return item[key];
  }
  return "";
}

std::string extend(const std::string& path, const std::string& key) {
  if (key.find_first_of(".[") != std::string::npos) return format("{}[{}]", path, key);
  return path.empty() ? key : format("{}.{}", path, key);
}

class Finder {
 public:
  void find(const Json& node, const std::string& path, Keys keys) {
    if (keys.empty() && node.is_number()) {
      matches.push_back({path, node.get<double>()});
    } else if (!keys.empty() && node.is_array()) {
      find_in_list(node, path, keys);
    } else if (!keys.empty() && node.contains(keys.front())) {
      find(node[keys.front()], extend(path, keys.front()), keys.subspan(1));
    } else {
      add_missing(path, keys, "");
    }
  }

  std::vector<FigurePath::Match> matches;

 private:
  void find_in_list(const Json& list, const std::string& path, Keys keys) {
    const std::string& wanted = keys.front();
    const auto position = parse_integer<std::size_t>(wanted);
    std::vector<std::string> names;
    for (const Json& item : list) names.push_back(name_of_item(item));
    const std::size_t found_before = matches.size();
    for (std::size_t i = 0; i < names.size(); ++i) {
      const bool is_named = names[i] == wanted ||
                            (list[i].contains("uuid") && to_lower(names[i]) == to_lower(wanted));
      if (!(position ? position == i : is_named || wanted == "all" || wanted == "*")) continue;
      const bool name_is_clear = !position && !names[i].empty() &&
                                 !parse_integer<std::size_t>(names[i]) &&
                                 std::ranges::count(names, names[i]) == 1;
      find(list[i], extend(path, name_is_clear ? names[i] : format("{}", i)), keys.subspan(1));
    }
    if (matches.size() > found_before) return;
    constexpr std::size_t kMostNamed = 8;
    std::erase(names, "");
    if (list.empty()) return add_missing(path, keys, format("the run has no {}", path));
    add_missing(path, keys,
                position || names.empty() || names.size() > kMostNamed
                    ? format("{} has only {}, numbered from 0", path, list.size())
                    : format("{} has only {}", path, join(names, ", ")));
  }

  void add_missing(std::string path, Keys keys, std::string absence) {
    for (const std::string& key : keys) path = extend(path, key);
    matches.push_back({std::move(path), std::nullopt, std::move(absence)});
  }
};

}  // namespace

FigurePath::FigurePath(std::string_view text) : keys_(split_keys(text)) {
  static const Json everything = summary_of_everything();
  if (can_be_number(everything, keys_)) return;
  std::vector<std::string> paths;
  list_numbers(everything, "", "", keys_, paths);
  throw UsageError(format("'{}' is not a number in `runvitals summary --json`; the nearest is {}",
                          text, nearest_path(keys_, paths)));
}

const std::string& FigurePath::figure() const {
  const bool is_statistic = std::ranges::any_of(
      kStatistics, [&](const auto& statistic) { return keys_.back() == statistic.first; });
  return keys_[keys_.size() - (is_statistic ? 2 : 1)];
}

std::vector<FigurePath::Match> FigurePath::find_in(const std::string& summary) const {
  Finder finder;
  finder.find(Json::parse(summary), "", keys_);
  return std::move(finder.matches);
}

}  // namespace rv
