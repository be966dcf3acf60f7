#include "library/beside_wrapper.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "model/format.hpp"
#include "model/quantities.hpp"
#include "outputs/monitoring/options.hpp"

namespace rv::library {
namespace {

bool is_same_path(const std::string& one, const std::string& other) {
  const auto resolved = [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored) / "",
                                             ignored) /
           "";
  };
  return resolved(one) == resolved(other);
}

// A watch that does not give these takes them from the wrapper.
constexpr std::array kInherited{"interval", "stack_rate", "hang_after", "max_size", "gpus"};
// These shape TensorBoard's curves, and need no recorder by themselves.
constexpr std::array kCurveOptions{"log_every", "tensorboard_axis"};

bool is_one_of(const auto& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

// Whether the wrapper already does what this option asks.
bool is_done_by(const Session& wrapper, const std::string& name, const std::string& value) {
  if (name == "output") return is_same_path(value, wrapper.path().directory);
  if (name == "interval") return parse_duration(value) == wrapper.interval();
  const auto setting = wrapper.settings().find(name);
  if (setting == wrapper.settings().end()) return false;
  const std::string& own = setting->second;
  if (name == "hang_after" || name == "log_every")
    return parse_duration(value) == parse_duration(own);
  if (name == "max_size") return parse_size(value) == parse_size(own);
  if (name == "gpus") return value == "cpu" || value == own;
  if (name == "stack_rate" || name == "tensorboard_axis") return value == own;
  if (name == "otlp")
    return own ==
           (value.empty() ? "" : monitoring::authority_of(monitoring::parse_http_url(value)));
  if (name != "prometheus") return is_same_path(value, own);
  const std::uint16_t port = monitoring::parse_listen_address(value).port;
  return port != 0 && port == monitoring::parse_listen_address(own).port;
}

}  // namespace

std::optional<WatchOptions> options_beside(const Session& wrapper, WatchOptions asked) {
  Options& values = asked.values;
  const auto is_done = [&](const auto& one) { return is_done_by(wrapper, one.first, one.second); };
  const bool wants_other_curves = std::ranges::any_of(values, [&](const auto& one) {
    return is_one_of(kCurveOptions, one.first) && !is_done(one);
  });
  const auto needs_recorder = [&](const auto& one) {
    return !is_one_of(kCurveOptions, one.first) &&
           (!is_done(one) || (one.first == "tensorboard" && wants_other_curves));
  };
  if (std::ranges::none_of(values, needs_recorder)) return std::nullopt;
  // A second writer would only disturb an output that the wrapper writes.
  std::erase_if(values, [&](const auto& one) {
    return !needs_recorder(one) && !is_one_of(kCurveOptions, one.first) &&
           !is_one_of(kInherited, one.first);
  });

  const Options& settings = wrapper.settings();
  for (const auto& [name, value] : settings) {
    if (is_one_of(kInherited, name)) values.try_emplace(name, value);
  }
  // An old wrapper sends no settings, and may have been told to store neither.
  if (settings.empty() || settings.contains("no_arguments"))
    asked.flags.emplace_back("--no-arguments");
  if (settings.contains("no_error_text")) asked.flags.emplace_back("--no-error-text");
  // The wrapper gives the same alerts, unless it waits longer.
  if (!settings.empty() &&
      parse_duration(values.at("hang_after")) >= parse_duration(settings.at("hang_after")))
    asked.flags.emplace_back("--no-alerts");
  // Inside the wrapper's run it is no run of its own, and the ranks of a job still find each other.
  if (wrapper.path().attempt != 0)
    asked.flags.push_back(format("--runs-in={}/watches", wrapper.path().directory));
  return asked;
}

}  // namespace rv::library
