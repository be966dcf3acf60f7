#pragma once

#include <string>

#include "model/format.hpp"
#include "outputs/monitoring/snapshot.hpp"

namespace rv::monitoring {

inline constexpr const char* kExpositionType = "text/plain; version=0.0.4; charset=utf-8";

inline std::string label_text(std::string_view name, std::string_view value) {
  std::string text = format("{}=\"", name);
  for (const char c : value) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

// Prometheus's text format. It has no timestamps, so a series that is left out ends at once.
inline std::string exposition(const Snapshot& snapshot) {
  const std::string common =
      label_text("run", snapshot.run) + ',' + label_text("host", snapshot.host);
  std::string text;
  for (const auto& [family, points] : snapshot.series) {
    text += format("# HELP {0} {1}\n# TYPE {0} {2}\n", family->name, family->help,
                   family->kind == MetricKind::Counter ? "counter" : "gauge");
    for (const auto& [labels, point] : points) {
      text.append(family->name).append("{").append(common);
      for (const auto& [name, value] : labels) text.append(",").append(label_text(name, value));
      text += format("}} {:.15g}\n", point.value);
    }
  }
  return text;
}

}  // namespace rv::monitoring
