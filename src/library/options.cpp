#include "library/options.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"

namespace rv::library {
namespace {

constexpr auto kWatchOptions = std::to_array<std::string_view>(
    {"output", "name", "tag", "keep", "interval", "pid", "gpus", "duration", "stack_rate",
     "max_size", "tensorboard", "tensorboard_axis", "aggregate_csv", "log_every", "hang_after",
     "status_file", "prometheus", "prometheus_file", "otlp"});

bool parse_keep(const std::string& text) {
  if (text == "true" || text == "1") return true;
  if (text == "false" || text == "0") return false;
  throw UsageError(format("keep must be true or false, not '{}'", text));
}

}  // namespace

std::pair<std::string, std::string> read_option(const char* entry,
                                                std::span<const std::string_view> known) {
  std::string_view value = entry;
  const bool has_value = value.find('=') != std::string_view::npos;
  std::string name(take_until(value, '='));
  std::ranges::replace(name, '-', '_');
  if (!has_value || std::ranges::count(known, name) == 0) {
    throw UsageError(format("'{}' is not an option; give NAME=VALUE, where NAME is one of {}",
                            entry, join({known.begin(), known.end()}, ", ")));
  }
  return {name, std::string(value)};
}

Options read_options(const char* const* entries, std::span<const std::string_view> known) {
  Options options;
  for (; entries != nullptr && *entries != nullptr; ++entries) {
    const auto [name, value] = read_option(*entries, known);
    options[name] = value;
  }
  return options;
}

WatchOptions WatchOptions::read(const char* const* entries) {
  WatchOptions options;
  for (; entries != nullptr && *entries != nullptr; ++entries) {
    const auto [name, value] = read_option(*entries, kWatchOptions);
    if (name == "name") {
      options.labels.set_name(value);
    } else if (name == "tag") {
      options.labels.add_tag(value);
    } else if (name == "keep") {
      options.keeps_run = parse_keep(value);
    } else if (name != "pid" || value != std::to_string(getpid())) {
      options.values[name] = value;
    }
  }
  if (!options.keeps_run && options.values.contains("output"))
    throw UsageError(
        "output names a directory, but keep says to leave none; give only one of them");
  return options;
}

std::vector<std::string> WatchOptions::labels_as_texts() const {
  std::vector<std::string> texts;
  if (!labels.name.empty()) texts.push_back("name=" + labels.name);
  for (const auto& [key, value] : labels.tags) texts.push_back(format("tag={}={}", key, value));
  return texts;
}

}  // namespace rv::library
