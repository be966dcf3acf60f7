#include "library/beside_wrapper.hpp"

#include <algorithm>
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

// Whether the wrapper writes this very output, so that a second writer would only disturb it.
bool is_written_by(const Session& wrapper, const std::string& name, const std::string& value) {
  if (name == "output") return is_same_path(value, wrapper.path().directory);
  const auto setting = wrapper.settings().find(name);
  if (setting == wrapper.settings().end() || name == "interval" || name == "stack_rate")
    return false;
  const std::string& own = setting->second;
  if (name == "otlp")
    return own ==
           (value.empty() ? "" : monitoring::authority_of(monitoring::parse_http_url(value)));
  if (name != "prometheus") return is_same_path(value, own);
  const std::uint16_t port = monitoring::parse_listen_address(value).port;
  return port != 0 && port == monitoring::parse_listen_address(own).port;
}

bool needs_recorder(const Session& wrapper, const std::string& name, const std::string& value) {
  if (name == "interval") return parse_duration(value) != wrapper.interval();
  // The watch itself applies the first to its samples. Otherwise they only shape TensorBoard's
  // curves.
  return name != "log_every" && name != "tensorboard_axis";
}

}  // namespace

std::optional<WatchOptions> options_beside(const Session& wrapper, WatchOptions asked) {
  Options& values = asked.values;
  std::erase_if(values,
                [&](const auto& one) { return is_written_by(wrapper, one.first, one.second); });
  if (std::ranges::none_of(
          values, [&](const auto& one) { return needs_recorder(wrapper, one.first, one.second); }))
    return std::nullopt;

  for (const auto& [name, value] : wrapper.settings()) {
    if (name == "interval" || name == "stack_rate") values.try_emplace(name, value);
    if (name == "no_arguments") asked.flags.emplace_back("--no-arguments");
    if (name == "no_error_text") asked.flags.emplace_back("--no-error-text");
  }
  // The wrapper gives the same alerts.
  if (!values.contains("hang_after")) asked.flags.emplace_back("--no-alerts");
  // Inside the wrapper's run it is no run of its own, and the ranks of a job still find each other.
  if (wrapper.path().attempt != 0)
    asked.flags.push_back(format("--runs-in={}/watches", wrapper.path().directory));
  return asked;
}

}  // namespace rv::library
