#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/metrics.hpp"

namespace rv::monitoring {

// A metric as monitoring systems know it. Prometheus turns the OTLP name and unit into `name`.
struct Family {
  std::string name;
  std::string otlp_name;
  std::string_view otlp_unit;
  std::string help;
  MetricKind kind = MetricKind::Gauge;
  Combine combine = Combine::Max;  // For readings that have the same labels.
  bool is_ratio = false;           // The catalogue has it as a percentage.
  std::optional<Metric> metric;    // Empty if it is not in the catalogue.
};

// The summary knows which tasks share such a limit, so it gives the value for the whole host.
bool is_job_limit(Metric metric);

// Returns the catalogue's metrics that are exported for subjects of this scope.
const std::vector<Family>& families_of(Scope scope);

// These are exported too, though they are not in the catalogue.
struct OwnFamilies {
  Family info;
  Family recorders;
  Family last_sample;
  Family finding;
  Family instances;
};

const OwnFamilies& own_families();

}  // namespace rv::monitoring
