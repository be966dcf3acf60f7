#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "analysis/findings/finding.hpp"
#include "analysis/runs/setup_names.hpp"
#include "model/metrics.hpp"
#include "model/quantities.hpp"
#include "model/subjects.hpp"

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

// Bytes, hertz and whole counts are integers. The rest is rounded to the precision that is stored.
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

inline Json wall_time(std::optional<Nanos> wall) {
  return wall ? Json(show_wall_time(*wall)) : Json();
}

inline Json exit_json(const Exit& exit) {
  return {{"code", or_null(exit.code)}, {"signal", or_null(exit.signal)}};
}

inline Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

// Every key is there, and null if it was not recorded.
inline Json setup(const Variables& known) {
  using namespace setup_key;
  Json object;
  for (const auto& [key, title] : kSetupNames)
    object[key] = known.contains(key) ? Json(known.at(key)) : Json();
  if (known.contains(kGitDirty)) object[kGitDirty] = known.at(kGitDirty) == "true";
  return object;
}

inline Json evidence(const Evidence& all) {
  Json object = Json::object();
  for (const auto& [key, value] : all.entries) {
    const Unit unit = key.find("_bytes") != std::string::npos ? Unit::Bytes : Unit::Count;
    const auto convert = [unit]<class Kind>(const Kind& one) -> Json {
      if constexpr (std::is_same_v<Kind, double>) {
        return quantity(one, unit);
      } else if constexpr (std::is_same_v<Kind, std::vector<Evidence>>) {
        return list_of(one, evidence);
      } else {
        return one;
      }
    };
    object[key] = std::visit(convert, value);
  }
  return object;
}

inline Json finding(const Finding& one) {
  return {{"id", one.id},
          {"severity", name_of(one.severity)},
          {"message", one.message},
          {"advice", one.advice},
          {"start_seconds", seconds(one.start_seconds)},
          {"end_seconds", seconds(one.end_seconds)},
          {"active", one.active},
          {"evidence", evidence(one.evidence)}};
}

// Both replace bytes that are not UTF-8, as a command may hold, with U+FFFD.
inline std::string text(const Json& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

inline std::string one_line(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace rv::json
