#pragma once

#include "analysis/findings/finding.hpp"
#include "outputs/json_values.hpp"

namespace rv::json {

inline Json evidence(const Evidence& all) {
  Json object = Json::object();
  for (const auto& [key, value] : all.entries) {
    const Unit unit = key.find("_bytes") != std::string::npos ? Unit::Bytes : Unit::Count;
    const auto convert = [unit]<class Kind>(const Kind& one) -> Json {
      if constexpr (std::is_same_v<Kind, double>) {
        return quantity(one, unit);
      } else if constexpr (std::is_same_v<Kind, std::vector<Evidence>>) {
        Json list = Json::array();
        for (const Evidence& item : one) list.push_back(evidence(item));
        return list;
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

}  // namespace rv::json
