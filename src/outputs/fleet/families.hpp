#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/metrics.hpp"

namespace rv::fleet {

// How the readings of several processes or recordings become one series.
enum class Merge {
  Sum,
  Largest,
  Smallest,
  Same,  // They are readings of one thing, such as a GPU.
};

// A metric as monitoring systems know it. Prometheus turns the OTLP name and unit into `name`.
struct Family {
  std::string name;
  std::string otlp_name;
  std::string_view otlp_unit;
  std::string help;
  MetricKind kind = MetricKind::Gauge;
  Merge merge = Merge::Largest;
  bool is_ratio = false;
};

struct CataloguedFamily : Family {
  Metric metric;
  double divisor;  // Turns the catalogue's unit into the base unit.
};

// The catalogue's figures that are exported for subjects of this scope.
const std::vector<CataloguedFamily>& families_of(Scope scope);

// What is exported beside the catalogue.
struct OwnFamilies {
  Family info;
  Family recorders;
  Family last_sample;
  Family finding;
  Family instances;
};

const OwnFamilies& own_families();

}  // namespace rv::fleet
