#pragma once

#include <string>

#include "outputs/fleet/otlp_settings.hpp"
#include "outputs/fleet/snapshot.hpp"

namespace rv::fleet {

// An ExportMetricsServiceRequest. Two of them, one after the other, are one too. The series that
// only `before` has, which is what the receiver was last told, are marked as ended.
std::string otlp_request(const Snapshot& now, const Snapshot& before, const OtlpSettings& settings);

// The points that an ExportMetricsServiceResponse says were rejected.
std::int64_t rejected_points(const std::string& response);

}  // namespace rv::fleet
