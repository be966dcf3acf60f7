#include "model/quantities.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <optional>

#include "model/error.hpp"
#include "model/format.hpp"
#include "model/text.hpp"

namespace rv {
namespace {

constexpr double kLargestQuantity = 4e18;

std::optional<double> take_number(std::string_view& text) {
  text = trim(text);
  if (text.starts_with('-')) return std::nullopt;
  double value = 0;
  const char* begin = text.data();
  const auto result = std::from_chars(begin, begin + text.size(), value);
  if (result.ec != std::errc{} || !std::isfinite(value)) return std::nullopt;
  text.remove_prefix(result.ptr - begin);
  return value;
}

std::string take_unit(std::string_view& text) {
  text = trim(text);
  const std::string_view unit = text.substr(0, text.find_first_of("0123456789. "));
  text.remove_prefix(unit.size());
  return to_lower(unit);
}

std::optional<double> seconds_in(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 7> kUnits{{
      {"us µs usec microsecond microseconds", 1e-6},
      {"ms msec millisecond milliseconds", 1e-3},
      {"s sec secs second seconds", 1},
      {"m min mins minute minutes", 60},
      {"h hr hrs hour hours", 3600},
      {"d day days", 86400},
      {"w week weeks", 7 * 86400},
  }};
  for (const auto& [spellings, seconds] : kUnits) {
    const auto names = split(spellings, ' ');
    if (std::ranges::find(names, unit) != names.end()) return seconds;
  }
  return std::nullopt;
}

// Parses "MM:SS" or "HH:MM:SS".
std::optional<double> parse_clock_time(std::string_view text) {
  const auto parts = split(text, ':');
  if (parts.size() > 3) return std::nullopt;
  double seconds = 0;
  for (std::string_view part : parts) {
    const auto number = take_number(part);
    if (!number || !part.empty()) return std::nullopt;
    seconds = seconds * 60 + *number;
  }
  return seconds;
}

// Parses Slurm's "D-HH", "D-HH:MM" and "D-HH:MM:SS".
std::optional<double> parse_slurm_time(std::string_view text) {
  const auto days = parse_integer<unsigned>(take_until(text, '-'));
  if (!days || text.empty()) return std::nullopt;
  const auto rest = parse_clock_time(text);
  if (!rest) return std::nullopt;
  return *days * 86400.0 + *rest * std::pow(60, 2 - std::ranges::count(text, ':'));
}

std::optional<double> parse_seconds(std::string_view text) {
  if (const auto seconds = parse_slurm_time(trim(text))) return seconds;
  if (text.find(':') != std::string_view::npos) return parse_clock_time(text);
  std::optional<double> seconds;
  while (!trim(text).empty()) {
    const auto number = take_number(text);
    if (!number) return std::nullopt;
    if (text.empty() && !seconds) return number;
    const auto unit = seconds_in(take_unit(text));
    if (!unit) return std::nullopt;
    seconds = seconds.value_or(0) + *number * *unit;
  }
  return seconds;
}

std::optional<double> bytes_in(std::string_view unit) {
  if (unit.empty() || unit == "b" || unit == "bytes") return 1;
  const std::size_t power = std::string_view("kmgtp").find(unit.front());
  if (power == std::string_view::npos) return std::nullopt;
  unit.remove_prefix(1);
  if (unit.empty() || unit == "i" || unit == "ib") return std::pow(1024, power + 1);
  if (unit == "b") return std::pow(1000, power + 1);
  return std::nullopt;
}

std::string three_digits(double value) {
  const double size = std::abs(value);
  return format("{:.{}f}", value, size < 9.995 ? 2 : size < 99.95 ? 1 : 0);
}

}  // namespace

Nanos parse_duration(std::string_view text) {
  const auto seconds = parse_seconds(text);
  if (!seconds || *seconds * kSecond > kLargestQuantity) {
    throw UsageError(
        format("'{}' is not a length of time; write one like 500ms, 30s or 1h30m", text));
  }
  return std::llround(*seconds * kSecond);
}

std::int64_t parse_size(std::string_view text) {
  std::string_view rest = text;
  const auto number = take_number(rest);
  const auto unit = bytes_in(take_unit(rest));
  if (!number || !unit || !rest.empty() || *number * *unit > kLargestQuantity) {
    throw UsageError(format("'{}' is not a size; write one like 500M or 8GiB", text));
  }
  return std::llround(*number * *unit);
}

std::size_t choose(std::string_view value, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, to_lower(trim(value)));
  if (found == choices.end()) {
    throw UsageError(format("'{}' is not one of {}", value, join(choices, ", ")));
  }
  return found - choices.begin();
}

std::string show_bytes(double bytes) {
  if (std::abs(bytes) < 1000) return format("{:.0f} B", bytes);
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB"};
  std::size_t unit = 0;
  bytes /= 1024;
  while (std::abs(bytes) >= 999.5 && unit + 1 < kUnits.size()) {
    bytes /= 1024;
    ++unit;
  }
  return format("{} {}", three_digits(bytes), kUnits[unit]);
}

std::string show_seconds(double seconds) {
  if (seconds == 0) return "0 s";
  if (seconds < 0.9995e-3) return format("{:.0f} µs", seconds * 1e6);
  if (seconds < 9.95e-3) return format("{:.1f} ms", seconds * 1e3);
  if (seconds < 0.9995) return format("{:.0f} ms", seconds * 1e3);
  if (seconds < 119.5) return three_digits(seconds) + " s";
  const long long whole = std::llround(seconds);
  if (whole < 3600) return format("{}m {:02}s", whole / 60, whole % 60);
  if (whole < 48 * 3600) return format("{}h {:02}m", whole / 3600, whole / 60 % 60);
  return format("{}d {:02}h", whole / 86400, whole / 3600 % 24);
}

std::string show_quantity(double value, Unit unit) {
  switch (unit) {
    case Unit::Count: return format("{:.0f}", value);
    case Unit::Bytes: return show_bytes(value);
    case Unit::BytesPerSecond: return show_bytes(value) + "/s";
    case Unit::Seconds: return show_seconds(value);
    case Unit::Cores: return three_digits(value);
    case Unit::Percent: return format("{:.0f}%", value);
    case Unit::Watts: return format("{:.0f} W", value);
    case Unit::Celsius: return format("{:.0f} °C", value);
    case Unit::Hertz: return format("{:.0f} MHz", value / 1e6);
    case Unit::Joules:
      return value < 3.6e6 ? three_digits(value / 3600) + " Wh"
                           : three_digits(value / 3.6e6) + " kWh";
  }
  return {};
}

std::string show_or_dash(std::optional<double> value, Unit unit) {
  return value ? show_quantity(*value, unit) : "-";
}

std::string show_wall_time(Nanos wall) {
  const std::time_t seconds = wall / kSecond;
  std::tm utc{};
  gmtime_r(&seconds, &utc);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S", &utc);
  return format("{}.{:03}Z", text.data(), wall % kSecond / kMillisecond);
}

}  // namespace rv
