#include "outputs/monitoring/otlp/settings.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"
#include "outputs/monitoring/options.hpp"

namespace rv::monitoring {
namespace {

using Pairs = std::map<std::string, std::string>;

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const auto byte = text.starts_with('%') && text.size() >= 3
                          ? parse_integer<unsigned char>(text.substr(1, 2), 16)
                          : std::nullopt;
    decoded += byte ? static_cast<char>(*byte) : text.front();
    text.remove_prefix(byte ? 3 : 1);
  }
  return decoded;
}

bool is_header(const std::string& name, const std::string& value) {
  const auto is_name_character = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("!#$%&'*+-.^_`|~").find(c) != std::string::npos;
  };
  return std::ranges::all_of(name, is_name_character) &&
         std::ranges::none_of(value, [](unsigned char c) { return c < ' ' && c != '\t'; });
}

std::string with_metrics_path(const std::string& base) {
  constexpr std::string_view kPath = "/v1/metrics";
  const std::size_t query = std::min(base.find_first_of("?#"), base.size());
  std::string_view start = std::string_view(base).substr(0, query);
  if (start.ends_with('/')) start.remove_suffix(1);
  return start.ends_with(kPath) ? base : format("{}{}{}", start, kPath, base.substr(query));
}

// As the specification asks, an empty variable is unset, and a bad one is reported and ignored.
class Variables {
 public:
  struct Variable {
    std::string name;
    std::string value;
  };

  Variables(const VariableLookup& lookup, std::vector<std::string>& problems)
      : lookup_(lookup), problems_(problems) {}

  Variable get(const std::string& name) const {
    const char* value = lookup_(name.c_str());
    return {name, std::string(trim(value == nullptr ? "" : value))};
  }

  Variable get_otlp(const char* suffix) const {
    Variable own = get(format("OTEL_EXPORTER_OTLP_METRICS_{}", suffix));
    return own.value.empty() ? get(format("OTEL_EXPORTER_OTLP_{}", suffix)) : own;
  }

  // The first choice is the default.
  std::string choice(const Variable& variable, const std::vector<std::string>& choices) {
    std::string value = to_lower(variable.value);
    if (std::ranges::count(choices, value) != 0) return value;
    if (!value.empty()) ignore(variable, "runvitals supports " + join(choices, " or "));
    return choices.front();
  }

  void read_milliseconds(const Variable& variable, int least, Nanos& setting) {
    if (const auto number = parse_integer<int>(variable.value); number >= least) {
      setting = *number * kMillisecond;
    } else if (!variable.value.empty()) {
      ignore(variable, format("give a whole number of milliseconds, at least {}", least));
    }
  }

  Pairs pairs(const Variable& variable, bool are_headers) {
    Pairs found;
    for (std::string_view entry : split(variable.value, ',')) {
      if (trim(entry).empty()) continue;
      const bool has_value = entry.find('=') != std::string_view::npos;
      const std::string name = percent_decoded(trim(take_until(entry, '=')));
      const std::string value = percent_decoded(trim(entry));
      if (!has_value || name.empty() || (are_headers && !is_header(name, value))) {
        ignore(variable, "give NAME=VALUE pairs, with commas between them");
        return {};
      }
      found[are_headers ? to_lower(name) : name] = value;
    }
    return found;
  }

 private:
  void ignore(const Variable& variable, const std::string& remedy) {
    problems_.push_back(format("{} is ignored; {}.", variable.name, remedy));
  }

  const VariableLookup& lookup_;
  std::vector<std::string>& problems_;
};

// Throws Error for a bad URL, since falling back to the default would send the headers to another
// server.
std::string find_url(const std::string& given, const Variables& variables) {
  if (!given.empty()) return with_metrics_path(given);
  const auto [name, value] = variables.get_otlp("ENDPOINT");
  try {
    const std::string url = parse_http_url(value.empty() ? "http://localhost:4318" : value);
    return name == "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT" ? url : with_metrics_path(url);
  } catch (const UsageError& error) {
    throw Error(format("{}: {}", name, error.what()));
  }
}

}  // namespace

OtlpSettings read_otlp_settings(const std::string& url, const VariableLookup& lookup) {
  OtlpSettings settings;
  Variables variables(lookup, settings.problems);
  HttpTarget& target = settings.target;
  try {
    if (variables.choice(variables.get("OTEL_SDK_DISABLED"), {"false", "true"}) == "true")
      throw Error("OTEL_SDK_DISABLED is true");
    if (to_lower(variables.get("OTEL_METRICS_EXPORTER").value) == "none")
      throw Error("OTEL_METRICS_EXPORTER is none");
    target.url = find_url(url, variables);
  } catch (const Error& error) {
    settings.problems.push_back(format("no metrics are pushed. {}.", error.what()));
    settings.is_enabled = false;
    return settings;
  }
  target.headers = variables.pairs(variables.get_otlp("HEADERS"), /*are_headers=*/true);
  variables.read_milliseconds(variables.get_otlp("TIMEOUT"), 0, target.timeout);
  target.certificate = variables.get_otlp("CERTIFICATE").value;
  target.client_certificate = variables.get_otlp("CLIENT_CERTIFICATE").value;
  target.client_key = variables.get_otlp("CLIENT_KEY").value;

  variables.choice(variables.get_otlp("PROTOCOL"), {"http/protobuf"});
  settings.compresses =
      variables.choice(variables.get_otlp("COMPRESSION"), {"none", "gzip"}) == "gzip";
  // Totals that are observed rather than counted stay cumulative under "lowmemory".
  settings.sends_deltas =
      variables.choice(variables.get("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"),
                       {"cumulative", "delta", "lowmemory"}) == "delta";
  variables.read_milliseconds(variables.get("OTEL_METRIC_EXPORT_INTERVAL"), 1, settings.interval);
  variables.read_milliseconds(variables.get("OTEL_METRIC_EXPORT_TIMEOUT"), 0, settings.retry_for);
  if (settings.retry_for == 0) settings.retry_for = kForever;

  settings.resource =
      variables.pairs(variables.get("OTEL_RESOURCE_ATTRIBUTES"), /*are_headers=*/false);
  if (const auto service = variables.get("OTEL_SERVICE_NAME"); !service.value.empty())
    settings.resource["service.name"] = service.value;
  return settings;
}

}  // namespace rv::monitoring
