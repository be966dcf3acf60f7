#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "model/metrics.hpp"

namespace rv {

// One curve of a dashboard: a metric, scaled or taken as a percentage of another.
struct DashboardTag {
  Scope scope;
  std::string_view name;  // Without its group: Job/, CPU/ for the host, or GPU0/.
  Metric metric;
  double scale = 1;
  std::optional<Metric> percent_of;
  // If set, a point is the mean since the last one, rather than the latest value.
  bool is_averaged = false;
  bool is_aggregated = false;   // It also has rows in the aggregate CSV.
  std::optional<Metric> needs;  // It is left out where this was not measured.

  // `whole` is the value of `percent_of`.
  std::optional<double> scaled(std::optional<double> value, std::optional<double> whole) const {
    if (!value || (percent_of && !(whole > 0))) return std::nullopt;
    return *value * scale / (percent_of ? *whole : 1);
  }
};

// The host's tags and the first four aggregated ones are those of InnerEye, whose dashboards people
// have.
std::span<const DashboardTag> dashboard_tags();

}  // namespace rv
