#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "analysis/figures.hpp"

// The pieces that every JSON output shares. Few files should include this: it is slow to compile.
namespace rv::json {

using Json = nlohmann::ordered_json;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

template <class Items, class Convert>
Json list_of(const Items& items, Convert convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

// Whole bytes and counts are integers, and the rest is rounded to what was stored.
inline Json quantity(std::optional<double> value, Unit unit) {
  if (!value) return nullptr;
  const bool is_whole = unit == Unit::Bytes || unit == Unit::BytesPerSecond ||
                        unit == Unit::Hertz ||
                        (unit == Unit::Count && *value == std::floor(*value));
  return is_whole ? Json(std::llround(*value)) : Json(std::round(*value * 1e6) / 1e6);
}

inline Json seconds(std::optional<double> value) {
  return quantity(value, Unit::Seconds);
}

inline Json ratio(std::optional<double> value) {
  return value ? Json(std::round(*value * 1e4) / 1e4) : Json();
}

inline Json stats(const Stats* stats, Unit unit) {
  if (stats == nullptr) return nullptr;
  Json object;
  for (const auto& [name, which] : kStatistics) object[name] = quantity(stats->*which, unit);
  return object;
}

// Every gauge of the catalogue that `is_wanted`, null where it was not measured.
template <class Filter>
Json gauges(const Figures& figures, Filter is_wanted) {
  Json object = Json::object();
  for (const MetricInfo& info : catalogue()) {
    if (info.kind != MetricKind::Gauge || !is_wanted(info)) continue;
    object[std::string(info.name)] = stats(figures.gauge(info.metric), info.unit);
  }
  return object;
}

template <class Filter>
Json totals(const Figures& figures, Filter is_wanted) {
  Json object = Json::object();
  for (const MetricInfo& info : catalogue()) {
    if (info.kind != MetricKind::Counter || !is_wanted(info)) continue;
    object[std::string(info.name)] = quantity(figures.total(info.metric), info.unit);
  }
  return object;
}

// Bytes that are not UTF-8, as a command may hold, become U+FFFD.
inline std::string text(const Json& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

}  // namespace rv::json
